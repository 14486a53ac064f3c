export { randomSource } from "../scripts/random.ts";
