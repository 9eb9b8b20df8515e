// Starts the tests' processes. .ci/oidc sets OIDC_TEST_DIRECTORY, which has tls.crt and tls.key for 127.0.0.1.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";

process.chdir(process.env.OIDC_TEST_DIRECTORY);

export const WAIT_OPTIONS = { interval: 200, timeout: 120_000 };

/** Returns distinct unused ports, for programs that must know their own URL before they listen. */
export async function findFreePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => server[Symbol.asyncDispose]()));
  return ports;
}

/** Runs `command` until `stop` or the end of the test. If the test fails, it prints the end of `output`. */
export function startProcess(t, command, args) {
  const child = spawn(command, args, { stdio: ["ignore", "pipe", "pipe"] });
  const closed = once(child, "close");
  const service = {
    output: "",
    async stop() {
      child.kill("SIGKILL");
      await closed;
    },
  };
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => {
      service.output += text;
    });
  }
  t.after(async () => {
    await service.stop();
    if (!t.passed) console.error(`--- ${command}\n${service.output.slice(-3000)}`);
  });
  return service;
}

/** Resolves to the first match of `pattern` in the output of `service`. */
export function waitForOutput(t, service, pattern) {
  return t.waitFor(() => pattern.exec(service.output)[0], WAIT_OPTIONS);
}

/** Starts the demo with `clients` as its clients file, which lies beside tls.crt. */
export async function startFacade(t, clients, extraArgs = []) {
  const path = `${crypto.randomUUID()}.yaml`;
  writeFileSync(path, clients);
  const facade = startProcess(t, process.env.FACADE_BINARY, [
    "demo",
    "--listen.addr=127.0.0.1:0",
    "--log.level=debug",
    `--clients.file=${path}`,
    ...extraArgs,
  ]);
  facade.url = `http://127.0.0.1:${await waitForOutput(t, facade, /(?<="listening".*?127\.0\.0\.1:)\d+(?=\D)/)}`;
  return facade;
}
