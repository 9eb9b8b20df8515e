// The attributes that configure how an element loads its tree, and their properties.

const STRING_ATTRIBUTES = ["base-url", "token-header", "timeout", "type", "value-field", "fields"];
const BOOLEAN_ATTRIBUTES = ["writable", "unlocked", "select-button"];
export const LOAD_ATTRIBUTES = [...STRING_ATTRIBUTES, ...BOOLEAN_ATTRIBUTES];

/** @param {string} attribute */
export function toPropertyName(attribute) {
  return attribute.replace(/-(.)/g, (_, letter) => letter.toUpperCase());
}

/**
 * Defines a property that reflects each of LOAD_ATTRIBUTES.
 * @param {HTMLElement} prototype
 */
export function defineReflectedProperties(prototype) {
  for (const attribute of LOAD_ATTRIBUTES) {
    const isBoolean = BOOLEAN_ATTRIBUTES.includes(attribute);
    Object.defineProperty(prototype, toPropertyName(attribute), {
      configurable: true,
      get() {
        return isBoolean ? this.hasAttribute(attribute) : (this.getAttribute(attribute) ?? "");
      },
      set(value) {
        if (isBoolean) this.toggleAttribute(attribute, Boolean(value));
        else this.setAttribute(attribute, value ?? "");
      },
    });
  }
}

/** @param {HTMLElement} element */
export function readLoadOptions(element) {
  const getText = (/** @type {string} */ attribute) => element.getAttribute(attribute)?.trim() ?? "";
  return {
    clientOptions: {
      baseUrl: getText("base-url"),
      tokenHeader: getText("token-header"),
      timeoutSeconds: Number.parseFloat(getText("timeout")),
    },
    sourceOptions: {
      type: getText("type").toLowerCase(),
      valueField: getText("value-field").toLowerCase(),
      fields: getText("fields"),
      writable: element.hasAttribute("writable"),
      unlocked: element.hasAttribute("unlocked"),
    },
    hasSelectButtons: element.hasAttribute("select-button"),
  };
}
