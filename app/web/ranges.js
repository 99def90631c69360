// An option's range, from its schema: in words, and as a check.
const highest = (about) => about.maximum ?? (about.exclusiveMaximum && BigInt(about.exclusiveMaximum) - 1n);

function span(least, most) {
  return most === undefined ? `${least} or more` : `from ${least} to ${most.toLocaleString("en")}`;
}

/** For the hint under the field. */
export function rangeHint({ minimum, maximum, multipleOf }) {
  if (maximum === undefined) return "";
  return `From ${minimum} to ${maximum}${multipleOf ? `, in steps of ${multipleOf}` : ""}.`;
}

/** What is wrong with what was typed, if anything. */
export function faultOf(about, input) {
  if (input.type === "number") {
    const tooHigh = Number(input.value) >= about.exclusiveMaximum;
    if (input.validity.valid && !tooHigh) return null;
    const whole = about.type === "integer" ? "a whole number" : "a number";
    const kind = about.multipleOf ? `a multiple of ${about.multipleOf}` : whole;
    return `${about.title} must be ${kind} ${span(about.minimum, highest(about))}.`;
  }
  if (input.type === "text" && input.value && about.pattern && !new RegExp(about.pattern).test(input.value)) {
    return `${about.title} is not in a form that is known. ${about.description}`;
  }
  return null;
}
