// Pi lists an extension under the name of the folder that holds its entry point.
export { default } from "./src/index.ts";
