import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { defineConfig } from "@playwright/test";

const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));

export default defineConfig({
  testDir: "tests",
  // Drawing is done in software, and takes every core that there is.
  workers: 1,
  timeout: 180_000,
  expect: { timeout: 40_000 },
  reporter: "list",
  use: {
    viewport: { width: 720, height: 450 },
    launchOptions: {
      executablePath: process.env.CHROMIUM ?? onPath.find(existsSync),
      args: ["--enable-unsafe-swiftshader", "--disable-quic"],
    },
  },
});
