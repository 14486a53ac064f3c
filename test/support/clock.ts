/** Lets time pass for Pi, the extension and the emulator alike. No timer fires. */
export function passTime(t, minutes) {
	const real = Date.now;
	const offset = minutes * 60_000;
	t.mock.method(Date, "now", () => real() + offset);
}
