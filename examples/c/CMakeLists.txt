# Builds every example against an installed libdive:
#   cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(dive_examples C)

option(STATIC "Link the static library" OFF)
set(LANGUAGE C CACHE STRING "Compile the examples as C or as CXX")
enable_language(${LANGUAGE})

find_package(dive 0.1 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
set_source_files_properties(${sources} PROPERTIES LANGUAGE ${LANGUAGE})
foreach(source IN LISTS sources)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE $<IF:$<BOOL:${STATIC}>,dive::dive_static,dive::dive>)
endforeach()
