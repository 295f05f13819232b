import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["src/http/page/**/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["hooks/js/*.js"], languageOptions: { globals: globals.node } },
  // Tests run in node, and hand some of their functions to the browser.
  { files: ["tests/web/**/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
