import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

// The view also draws untrusted notebooks and files, so no string may ever be parsed as markup.
const MARKUP = "/^(innerHTML|outerHTML|insertAdjacentHTML|dangerouslySetInnerHTML)$/";

export default defineConfig({ ignores: ["generated", "lib"] }, js.configs.recommended, {
  files: ["**/*.ts", "**/*.tsx"],
  extends: [ts.configs.recommendedTypeChecked],
  languageOptions: { parserOptions: { projectService: true } },
  rules: {
    "no-restricted-syntax": [
      "error",
      {
        selector: `:matches(Identifier, JSXIdentifier)[name=${MARKUP}]`,
        message: "Render text, not markup.",
      },
    ],
    "@typescript-eslint/no-floating-promises": [
      "error",
      // The test runner awaits its own tests.
      { allowForKnownSafeCalls: [{ from: "package", package: "node:test", name: "test" }] },
    ],
  },
});
