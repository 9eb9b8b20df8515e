// Connects the token field to the identity line, the pool list and both pickers. The token is kept in memory only.
import { FacadeClient } from "../picker/client.js";
import { loadPoolCards } from "./pool-list.js";

/** @param {string} id */
const getElement = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const tokenInput = /** @type {HTMLInputElement} */ (getElement("token"));
const pickers = /** @type {import("../picker/element.js").PickerElement[]} */ (["dataset", "path"].map(getElement));
/** What the user has applied. The field can hold other text. */
let credentials = { token: "", tokenHeader: "" };
let loadController = new AbortController();

/**
 * @param {{cards: HTMLElement[], errorMessage: string}} result
 * @param {string} emptyText
 */
function renderPools({ cards, errorMessage }, emptyText) {
  getElement("pool-list").replaceChildren(...cards);
  getElement("pool-status").textContent = errorMessage || (cards.length === 0 ? emptyText : "");
  getElement("pool-status").classList.toggle("error", errorMessage !== "");
  getElement("pool-retry").hidden = !errorMessage;
}

/** @param {import("../picker/client.js").Identity} identity */
function describeIdentity({ client, is_token_accepted, requires_token }) {
  const hasToken = credentials.token.trim() !== "";
  if (is_token_accepted) return `Signed in as ${client}`;
  if (!requires_token) return hasToken ? "The token is ignored: this facade has no clients file" : "No token is needed";
  return hasToken ? "The token was not accepted. You see the anonymous scope." : "You see the anonymous scope";
}

/** @param {import("../picker/client.js").Identity} [identity] Omitted while it is unknown. */
function renderIdentity(identity) {
  getElement("identity").textContent = identity ? describeIdentity(identity) : "";
  getElement("identity").classList.toggle("warning", credentials.token.trim() !== "" && !identity?.is_token_accepted);
}

/**
 * Aborts the page's own requests, and returns a client for the next ones.
 * @param {Partial<import("../picker/client.js").ClientOptions>} options
 */
function replaceClient(options) {
  loadController.abort();
  loadController = new AbortController();
  const { signal } = loadController;
  const onRetry = (/** @type {string} */ message) => {
    getElement("pool-status").textContent = message;
  };
  return { signal, client: new FacadeClient({ ...options, signal, onRetry }) };
}

/** @param {boolean} revalidate */
async function loadIdentityAndPools(revalidate) {
  const { signal, client } = replaceClient({ ...credentials, revalidate });
  /** @param {HTMLElement[]} cards */
  const renderProgress = (cards) => signal.aborted || renderPools({ cards, errorMessage: "" }, "Loading…");
  renderProgress([]);
  renderIdentity();
  const identity = await client.fetchIdentity().catch(() => undefined); // loadPoolCards reports the error
  if (!signal.aborted) renderIdentity(identity);
  const result = await loadPoolCards(client, renderProgress);
  if (!signal.aborted) renderPools(result, "No pools");
}

/** @param {EventTarget | null} [reloadedPicker] A picker that is already reloading. */
function reloadPage(reloadedPicker) {
  for (const picker of pickers) {
    if (picker !== reloadedPicker) void picker.reload();
  }
  void loadIdentityAndPools(true);
}

/** @param {Event} event */
async function applyToken(event) {
  event.preventDefault();
  const token = tokenInput.value;
  const { signal, client } = replaceClient({});
  // If this fails, so do the requests that follow, and they report it.
  const instance = await client.fetchInstance().catch(() => undefined);
  if (signal.aborted) return;
  credentials = { token, tokenHeader: instance?.token_header ?? "" };
  for (const picker of pickers) Object.assign(picker, credentials);
  reloadPage();
}

getElement("connection").addEventListener("submit", applyToken);
getElement("pool-retry").addEventListener("click", () => reloadPage());
document.addEventListener("reload", (event) => reloadPage(event.target));
void loadIdentityAndPools(false);
