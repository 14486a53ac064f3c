export const lastPromptId = (pi) => pi.branch.findLast(({ message }) => message?.role === "user").id;

/** Pushes all that was said out of the kept tail, and compacts. */
export async function bury(pi) {
	await pi.work(3, 6000);
	await pi.work(1, 5000);
	return pi.compact();
}
