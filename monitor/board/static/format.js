// Numbers and times as an operator reads them.

const FOUR_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const two = (value) => String(value).padStart(2, "0");

export const number = (value) => (value == null ? "–" : FOUR_DIGITS.format(value));

export const rough = (value) =>
  number(Math.abs(value) >= 10 ? Math.round(value) : +value.toPrecision(2));

/** Rounded outwards, so that a narrow interval does not shrink to a point. */
export function interval(low, high) {
  const scale = 10 ** Math.max(0, 1 - Math.floor(Math.log10(4 * (high - low) || 1)));
  return `${number(Math.floor(low * scale) / scale)} to ${number(Math.ceil(high * scale) / scale)}`;
}

/** No more digits than the instrument's noise allows. */
export function reading(value, instrument) {
  if (value == null || instrument.relative || Math.abs(value) > 1e9)
    return value?.toPrecision(3) ?? "–";
  const digits = Math.min(8, Math.max(0, -Math.floor(Math.log10(instrument.noise))));
  return Number(value.toFixed(digits)).toFixed(digits); // twice, or -0.01 would read "-0.0"
}

/** A drafted profile repeats each tag as its description, which then adds nothing. */
export const gloss = ({ tag, description }) =>
  description === tag ? "" : description.charAt(0).toUpperCase() + description.slice(1);

export function percent(share) {
  if (share > 0.995) return ">99%";
  return share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}

export function duration(seconds) {
  if (seconds < 99.5) return `${Math.round(seconds)} s`;
  if (seconds < 5970) return `${Math.round(seconds / 60)} min`;
  return `${+(seconds / 3600).toFixed(1)} h`;
}

/** A plant's clock may start anywhere. One that counts from 1970 shows as a UTC time. */
export function plantTime(seconds) {
  if (seconds > 1e9 && seconds < 1e10)
    return `${new Date(1000 * seconds).toISOString().slice(11, 19)} UTC`;
  const whole = Math.floor(Math.abs(seconds));
  const clock = `${Math.floor(whole / 3600)}:${two(Math.floor(whole / 60) % 60)}:${two(whole % 60)}`;
  return (seconds < 0 ? "−" : "") + clock;
}

/** The time of day where a record has a date, and else the plant's clock. */
export const moment = ({ date, time }) => (date ? date.slice(11, 19) : plantTime(time));

export const wallTime = (seconds) =>
  new Date(1000 * seconds).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });

/** From a natural logarithm. */
export function odds(logOdds) {
  const decades = Math.abs(logOdds) / Math.LN10;
  const power = String(Math.round(decades)).replace(/\d/g, (digit) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[digit]);
  const larger = decades >= 4 ? `10${power}` : number(+(10 ** decades).toPrecision(2));
  return logOdds >= 0 ? `${larger} to 1` : `1 to ${larger}`;
}

export const ownSize = (severity) => severity.physical ?? { ...severity, unit: "points" };

export const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
