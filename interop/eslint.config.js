import js from "@eslint/js";
import globals from "globals";

// Run from the repository's root, with --config, so that it covers every directory.
export default [
  { ignores: ["target/"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
];
