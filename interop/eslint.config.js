import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

// Run from the repository's root, with --config, so that it covers every directory.
export default [
  { ignores: ["target/", "sdk/typescript/dist/"] },
  js.configs.recommended,
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.ts"] })),
  { languageOptions: { globals: globals.node } },
  { files: ["crates/server/console/**", "interop/console/**"], languageOptions: { globals: globals.browser } },
  {
    files: ["crates/embedded/javascript/lib/**"],
    languageOptions: { sourceType: "commonjs", globals: { host: "readonly" } },
    // This is where Node's globals are defined.
    rules: { "no-redeclare": ["error", { builtinGlobals: false }] },
  },
];
