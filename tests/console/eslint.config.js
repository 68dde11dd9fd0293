import js from "@eslint/js";
import globals from "globals";

// Paths are from the repository's root. Tests also hold functions that run in the browser.
export default [
  js.configs.recommended,
  { languageOptions: { globals: globals.browser } },
  { files: ["tests/console/**"], languageOptions: { globals: globals.node } },
];
