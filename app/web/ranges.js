// An option's range, from its schema: in words, and as a check.
const highest = (about) => about.maximum ?? (about.exclusiveMaximum && BigInt(about.exclusiveMaximum) - 1n);

function span(least, most) {
  return most === undefined ? `${least} or more` : `from ${least} to ${most}`;
}

/** For the hint under the field. */
export function rangeHint({ minimum, maximum, multipleOf }) {
  if (maximum === undefined) return "";
  return `From ${minimum} to ${maximum}${multipleOf ? `, in steps of ${multipleOf}` : ""}.`;
}

/** What is wrong with what was typed, if anything. */
export function faultOf(about, input) {
  if (input.type !== "number") return null;
  const tooHigh = Number(input.value) >= about.exclusiveMaximum;
  if (input.validity.valid && !tooHigh) return null;
  const number = about.type === "integer" ? "a whole number" : "a number";
  const kind = about.multipleOf ? `a multiple of ${about.multipleOf}` : number;
  return `${about.title} must be ${kind} ${span(about.minimum, highest(about))}.`;
}
