#!/usr/bin/env node
// Builds the viewer into viewer/dist. With `install`, also copies it to where `dive view` looks.
// DIVE_WASM names a module that is already built, for work on the page alone.

import { execFileSync, execSync } from "node:child_process";
import console from "node:console";
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, resolve } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";

const TARGET = "wasm32-unknown-unknown";
const here = dirname(fileURLToPath(import.meta.url));
const root = dirname(here);
const dist = join(here, "dist");

function run(command, ...args) {
  const options = { cwd: root, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] };
  return execFileSync(command, args, options).trim();
}

function installPackages() {
  const changed = (path) => statSync(join(here, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (changed("node_modules/.package-lock.json") < changed("package-lock.json")) {
    const options = { cwd: here, stdio: "inherit" };
    execSync("npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error", options);
  }
}

/** Compiler flags that find the target's `core` and `alloc`, where rustup has not added them. */
function targetFlags() {
  if (existsSync(run("rustc", "--print", "target-libdir", "--target", TARGET))) return [];
  try {
    return [`--sysroot=${run(join(root, ".ci", "sysroot"), TARGET)}`];
  } catch {
    throw new Error(`Rust lacks a target; run: rustup target add ${TARGET}`);
  }
}

function buildModule() {
  const flags = ["-Ctarget-feature=+simd128", ...targetFlags()];
  // This variable overrules any flags that the user has set for the host.
  process.env.CARGO_ENCODED_RUSTFLAGS = flags.join("\x1f");
  const folder = join(resolve(process.env.CARGO_TARGET_DIR ?? join(root, "target")), "viewer");
  const what = ["--locked", "--package=dive-wasm", "--crate-type=cdylib", "--profile=wasm"];
  run("cargo", "rustc", ...what, `--target=${TARGET}`, `--target-dir=${folder}`);
  return join(folder, TARGET, "wasm", "dive_wasm.wasm");
}

async function buildPage(module) {
  const { build } = await import("esbuild");
  rmSync(dist, { recursive: true, force: true });
  cpSync(join(here, "page"), dist, { recursive: true });
  cpSync(module, join(dist, "dive.wasm"));
  await build({
    entryPoints: {
      main: join(here, "src", "main.ts"),
      "model-worker": join(here, "src", "draw", "model", "worker.ts"),
      "audio-worklet": join(here, "src", "media", "worklet.ts"),
    },
    outdir: dist,
    bundle: true,
    splitting: true,
    minify: true,
    format: "esm",
    target: "es2022",
  });
  // It comes last, since `dive view` takes a folder that has it for a whole build.
  const [, version] = /^version = "(.+)"/m.exec(readFileSync(join(root, "Cargo.toml"), "utf8"));
  writeFileSync(join(dist, "version"), `${version}\n`);
}

/** The same folder as the `dirs` crate's `data_dir`. */
function dataFolder() {
  const { APPDATA, XDG_DATA_HOME = "" } = process.env;
  if (process.platform === "win32") return APPDATA;
  if (process.platform === "darwin") return join(homedir(), "Library", "Application Support");
  return isAbsolute(XDG_DATA_HOME) ? XDG_DATA_HOME : join(homedir(), ".local", "share");
}

function install() {
  const folder = join(dataFolder(), "dive", "viewer");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  cpSync(dist, folder, { recursive: true });
  return folder;
}

try {
  const words = process.argv.slice(2).join(" ");
  if (words !== "" && words !== "install") throw new Error("usage: node viewer/build.js [install]");
  installPackages();
  await buildPage(process.env.DIVE_WASM ?? buildModule());
  console.log(words === "install" ? `installed in ${install()}` : `built in ${dist}`);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
