// Runs the example in docs/pickers.md as it is written there, on free ports.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { forwardRequest, startDemo, startServer, waitForLine, writeTemporaryFile } from "./processes.js";

const manual = readFileSync(new URL("../../../docs/pickers.md", import.meta.url), "utf8");

/** Returns the first code block in `language`. */
const getCodeBlock = (language) => manual.split(`\`\`\`${language}\n`)[1].split("```")[0];

/** Starts the demo and the backend, and returns the form's URL. `extraFlags` are for the demo. */
export async function startExample(t, ...extraFlags) {
  // The facade needs the form's origin before the backend can start, so a proxy provides that origin.
  const formUrl = await startServer(t, (incoming, outgoing) =>
    forwardRequest(`http://127.0.0.1:${backendPort}${incoming.url}`, incoming, outgoing),
  );
  const flags = getCodeBlock("sh").replace("http://localhost:8000", formUrl).match(/--\S+/g);
  const facadeUrl = await startDemo(t, ...flags, ...extraFlags);

  const getSource = (language) => getCodeBlock(language).replace("http://localhost:8080", facadeUrl);
  writeTemporaryFile("form.html", getSource("html"));
  const listenCall = '.listen(0, "127.0.0.1", function () { console.log(this.address().port); });';
  const backendPath = writeTemporaryFile("backend.mjs", getSource("js").replace(/\.listen\(8000.*/, listenCall));
  const child = spawn("node", [backendPath], { cwd: dirname(backendPath), stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => child.kill());
  const backendPort = await waitForLine(child.stdout, /\d{4,5}/);
  return formUrl;
}
