import createClient, { type Client, type ClientOptions } from "openapi-fetch";
import type { components, paths } from "./schema.js";

export type { components, paths };

type Schemas = components["schemas"];
export type Pool = Schemas["Pool"];
export type PoolStatus = Schemas["PoolStatus"];
export type Dataset = Schemas["Dataset"];
export type DatasetType = Schemas["DatasetType"];
export type DirectoryEntry = Schemas["DirectoryEntry"];
export type DirectoryEntryType = Schemas["DirectoryEntryType"];
export type ResolvedPath = Schemas["ResolvedPath"];
export type SystemInfo = Schemas["SystemInfo"];
export type Alert = Schemas["Alert"];
export type AlertLevel = Schemas["AlertLevel"];
export type ReplicationTask = Schemas["ReplicationTask"];
export type ReplicationStatus = Schemas["ReplicationStatus"];
export type FacadeError = Schemas["Error"];

export interface FacadeOptions extends ClientOptions {
  /** A client token, never a TrueNAS key. */
  token?: string;
}

/** Returns a client. In a page on the facade's own origin, it needs no options. */
export function createFacadeClient({ token, ...options }: FacadeOptions = {}): Client<paths> {
  const client = createClient<paths>({
    baseUrl: "/truenas/api/v2.0",
    // The spec's list parameters are comma-separated. The default repeats the parameter.
    querySerializer: { array: { style: "form", explode: false } },
    ...options,
  });
  if (token) {
    client.use({ onRequest: ({ request }) => void request.headers.set("Authorization", `Bearer ${token}`) });
  }
  return client;
}
