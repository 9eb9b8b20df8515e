// Connects the token field to the pool list and to both pickers. The token is kept in memory only.
import { FacadeClient } from "../picker/client.js";
import { loadPoolCards } from "./pool-list.js";

/** @param {string} id */
const getElement = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const tokenInput = /** @type {HTMLInputElement} */ (getElement("token"));
const pickers = /** @type {import("../picker/element.js").PickerElement[]} */ (["dataset", "path"].map(getElement));
let poolController = new AbortController();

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

async function loadPools() {
  poolController.abort();
  poolController = new AbortController();
  const { signal } = poolController;
  /** @param {HTMLElement[]} cards */
  const renderProgress = (cards) => renderPools({ cards, errorMessage: "" }, "Loading…");
  renderProgress([]);
  const result = await loadPoolCards(new FacadeClient({ token: tokenInput.value }), signal, renderProgress);
  if (!signal.aborted) renderPools(result, "No pools");
}

/** @param {Event} event */
function applyToken(event) {
  event.preventDefault();
  for (const picker of pickers) {
    if (picker.token === tokenInput.value) void picker.reload();
    else picker.token = tokenInput.value;
  }
  void loadPools();
}

getElement("connection").addEventListener("submit", applyToken);
getElement("pool-retry").addEventListener("click", applyToken);
void loadPools();
