import { resolve } from "node:path";

/** npm runs a script in the package's root, wherever the user is. */
export function fromUsersFolder(path: string): string {
	return resolve(process.env.INIT_CWD ?? "", path);
}
