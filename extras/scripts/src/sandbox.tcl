# The trusted side of a script's process, which tclsh reads from standard input. The peer follows it
# with a call of `serve`, and from then on each writes a line in turn.
#
# A line is a list: a verb, and then words. A word is x and the hexadecimal of its UTF-8, or from
# the peer also a list of l and words. Nothing from the script or the peer is evaluated here.

proc decode {word} {
    if {[string index $word 0] eq "x"} {
        return [encoding convertfrom utf-8 [binary decode hex [string range $word 1 end]]]
    }
    lmap item [lrange $word 1 end] {decode $item}
}

# Says a line, and returns the verb and the word of the peer's next.
proc exchange {verb args} {
    set words [lmap text $args {
        string cat x [binary encode hex [encoding convertto utf-8 $text]]
    }]
    puts [join [list $verb {*}$words]]
    flush stdout
    if {[gets stdin line] < 0} {
        exit
    }
    list [lindex $line 0] [decode [lindex $line 1]]
}

proc call {name args} {
    # Only Tcl can split a Tcl list, so its items follow in place of it.
    if {$name eq "dive_set" && [llength $args] == 4 && [lindex $args 3] in {list dict}} {
        set args [list {*}[lreplace $args 2 2 {}] {*}[lindex $args 2]]
    }
    lassign [exchange call $name {*}$args] code result
    return -code $code $result
}

proc forbid {name args} {
    exchange forbidden $name
    exit
}

# In a procedure, so that a script may end with `return`.
proc run {script} {
    # tclint-disable-next-line command-args
    interp eval box $script
}

proc make_box {commands} {
    interp create -safe box
    # A safe interpreter keeps these, though they block, make pipes or interpreters, tell of the
    # machine, or run raw bytecode. Its `clock` would read time zone files in this interpreter.
    set kept {
        after vwait update interp chan close fcopy fileevent gets read pid
        ::tcl::clock::getenv ::tcl::encoding::system ::tcl::pkgconfig ::zlib::pkgconfig
        ::tcl::info::hostname ::tcl::info::nameofexecutable
    }
    foreach space {chan file unsupported} {
        # tclint-disable-next-line command-args
        lappend kept {*}[interp eval box info commands ::tcl::${space}::*]
    }
    foreach name [list {*}$kept {*}[interp hidden box]] {
        interp alias box $name {} forbid $name
    }
    interp alias box clock {}
    interp eval box {
        namespace eval ::tcl::clock {
            namespace ensemble create -command ::clock \
                -subcommands {clicks microseconds milliseconds seconds}
        }
    }
    foreach name $commands {
        interp alias box $name {} call $name
    }
}

proc serve {commands} {
    # After an error, tclsh would take the peer's lines for commands.
    try {
        make_box $commands
        set outcome [list ready [info tclversion]]
        while {1} {
            lassign [exchange {*}$outcome] - script
            set outcome done
            set code [catch {run $script} message options]
            if {$code ni {0 1}} {
                set outcome [list failed "command returned bad code: $code"]
            } elseif {$code == 1} {
                set is_full [string match {TCL MEMORY*} [dict get $options -errorcode]]
                set verb [expr {$is_full ? "full" : "failed"}]
                set outcome [list $verb [string range $message 0 999]]
            }
        }
    } on error {message} {
        puts $message
    } finally {
        exit
    }
}
