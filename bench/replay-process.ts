import { json } from "node:stream/consumers";
import { replay } from "./replay.ts";

const { conversation, setup } = await json(process.stdin);
const outcome = await replay(conversation, setup).catch((error) => ({ failure: error.message }));
console.log(JSON.stringify(outcome));
process.exit();
