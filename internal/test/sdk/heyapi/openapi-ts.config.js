// @ts-check
import { defineConfig } from "@hey-api/openapi-ts";

export default defineConfig({
  input: "../openapi.json",
  // Node.js runs the output without a build step, so imports need their real extension.
  output: { path: "facade", module: { extension: ".ts" } },
  // Without a validator, the SDK would accept any response.
  plugins: ["@hey-api/client-fetch", "zod", { name: "@hey-api/sdk", validator: { response: true } }],
});
