import { json } from "node:stream/consumers";
import { replay } from "./replay.ts";

const { day, setup } = await json(process.stdin);
console.log(JSON.stringify(await replay(day, setup)));
process.exit();
