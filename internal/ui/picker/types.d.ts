// The interface between the tree and its two data sources. This file is not served.

/** A dataset, directory or symlink. */
interface Entry {
  /** The form value: a dataset's full name, or an absolute path. */
  value: string;
  label: string;
  expandable: boolean;
  badges: Badge[];
  /** Secondary text, such as the free space. */
  detail?: string;
  /** Why the entry cannot be selected. Absent if it can. */
  disabledReason?: string;
}

interface Badge {
  text: string;
  severity: "info" | "ok" | "warning" | "error";
}

interface LevelRequest {
  /** The value of the level's parent. Empty for the top level. */
  parent: string;
  /** A case-insensitive substring of the labels to return. */
  filter: string;
  offset: number;
  limit: number;
  signal: AbortSignal;
  revalidate: boolean;
}

/** An entry whose value is already in the level adds its badges to it. The other entries follow the last page. */
interface Supplement {
  entries: Entry[];
  notice?: string;
  /** The request failed, and is not repeated when the filter changes. */
  failed?: boolean;
}

interface TreeSource {
  /** The text for a level without entries. */
  emptyText: string;
  /** Whether an entry can be selected only after its level has loaded. */
  verifiesSelection: boolean;
  fetchPage(request: LevelRequest): Promise<{ entries: Entry[]; totalCount: number }>;
  /** Runs after the first page is displayed, and never rejects. */
  fetchSupplement(request: LevelRequest): Promise<Supplement>;
}

/** script.go defines the default export as the file's text. */
declare module "*.css" {
  const styleText: string;
  export default styleText;
}
