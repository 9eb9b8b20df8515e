// Every URL is on the page's own origin and under /truenas/, so it works behind an ingress.
SwaggerUIBundle({
  url: "/truenas/openapi.yaml",
  dom_id: "#viewer",
  validatorUrl: null,
  tryItOutEnabled: true,
  displayRequestDuration: true,
  syntaxHighlight: false, // highlighting a large dataset list blocks the main thread
});
