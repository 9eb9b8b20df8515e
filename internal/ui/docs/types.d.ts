/** Defined by swagger-ui-bundle.js. */
declare function SwaggerUIBundle(options: object): void;
