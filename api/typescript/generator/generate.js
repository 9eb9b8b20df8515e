// Writes ../src/schema.ts from openapi.yaml.
// This is a package of its own because openapi-typescript needs TypeScript 5, and the client is built with 7.
import { writeFile } from "node:fs/promises";
import openapiTS, { astToString, BOOLEAN, COMMENT_HEADER, NEVER, NULL, NUMBER, oapiRef, STRING, tsUnion } from "openapi-typescript";

/**
 * Returns the type of a schema for which the default is too wide.
 * @param {import("openapi-typescript").SchemaObject} schema
 * @param {import("openapi-typescript").TransformNodeOptions} options
 * @returns {import("typescript").TypeNode | undefined}
 */
function narrowType(schema, { path }) {
  if (schema["x-sdk"] === false) return NEVER;
  // Types are not checked at run time, so an unknown value from TrueNAS still passes.
  if (schema["x-known-values"]) {
    const knownValues = oapiRef(`#/components/schemas/${schema["x-known-values"]}`);
    return schema.nullable ? tsUnion([knownValues, NULL]) : knownValues;
  }
  // In a response, a schema without a type is any scalar. A filter's value can be a list too.
  const isUntyped = schema.nullable && !("type" in schema);
  return isUntyped && !path?.endsWith("/QueryFilter") ? tsUnion([STRING, NUMBER, BOOLEAN, NULL]) : undefined;
}

const ast = await openapiTS(new URL("../../../openapi.yaml", import.meta.url), { transform: narrowType });
await writeFile(new URL("../src/schema.ts", import.meta.url), COMMENT_HEADER + astToString(ast));
