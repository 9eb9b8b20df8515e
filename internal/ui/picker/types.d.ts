// The interface between the tree and its two data sources. This file is not served.

/** A dataset or a directory. */
interface Entry {
  /** Identifies it in the tree: a dataset's full name, or an absolute path. */
  value: string;
  /** What a form submits, if that is not `value`. */
  formValue?: string;
  label: string;
  expandable: boolean;
  badges: Badge[];
  /** Secondary text, such as the free space. */
  detail?: string;
  /** Why the entry cannot be selected. Absent if it can. */
  disabledReason?: string;
  /** The element's `selectedItem`. Absent if the entry needs `fetchEntry` before it is a valid selection. */
  item?: object;
}

interface Badge {
  text: string;
  severity: "info" | "ok" | "warning" | "error";
}

interface PageRequest {
  /** The value of the level's parent. Empty for the top level and for a search. */
  parent: string;
  /** A case-insensitive substring of the entries to return. */
  filter: string;
  offset: number;
  limit: number;
  signal?: AbortSignal;
}

interface Page {
  entries: Entry[];
  totalCount: number;
  /** Why there are no entries. */
  notice?: string;
}

/** What another route adds to the entries. It loads once for a tree, and no row waits for it. */
interface Supplement {
  /** By an entry's value. A mark's badges precede the entry's, and its other properties replace the entry's. */
  marks: Map<string, Partial<Entry>>;
  /** Entries that follow the top level, unless that has their value. */
  extraEntries?: Entry[];
  /** Why the supplement is missing. */
  notice?: string;
}

/** The element's attributes that a source applies. */
interface SourceOptions {
  type: string;
  writable: boolean;
  unlocked: boolean;
  valueField: string;
  fields: string;
}

/** Each method rejects with a RequestError, except for fetchSupplement. */
interface TreeSource {
  /** The text for a level without entries. */
  emptyText: string;
  /** Whether `search` finds any part of a name. If not, it takes an absolute path, and other text filters one level. */
  searchesScope: boolean;
  fetchPage(request: PageRequest): Promise<Page>;
  /** Resolves to the child with exactly this label, which may be on any page. */
  fetchChild(parent: string, label: string): Promise<Entry | undefined>;
  /** Resolves to entries without children, whose labels are their values. */
  search(request: PageRequest): Promise<Page>;
  /** Verifies that `value` exists in the client's scope, and resolves to its entry with `item`. */
  fetchEntry(value: string): Promise<Entry>;
  fetchSupplement(): Promise<Supplement>;
}

/** script.go defines the default export as the file's text. */
declare module "*.css" {
  const styleText: string;
  export default styleText;
}
