import { execSync } from "node:child_process";
import { chromium } from "playwright-core";

/** Starts the Chromium that CHROMIUM names, or the one on PATH. */
export const launchChromium = () =>
  chromium.launch({
    executablePath: process.env.CHROMIUM ?? execSync("command -v chromium", { encoding: "utf8" }).trim(),
    args: ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"],
  });
