// Describes and checks an option's range, which comes from its schema.
const highest = (schema) => schema.maximum ?? (schema.exclusiveMaximum && BigInt(schema.exclusiveMaximum) - 1n);

function span(min, max) {
  return max === undefined ? `${min} or more` : `from ${min} to ${max}`;
}

/** Describes the range for the hint under the field. */
export function rangeHint({ minimum, maximum, multipleOf }) {
  if (maximum === undefined) return "";
  return `From ${minimum} to ${maximum}${multipleOf ? `, in steps of ${multipleOf}` : ""}.`;
}

/** Returns what is wrong with the typed value, or null if it is valid. */
export function validationMessage(schema, input) {
  if (input.type !== "number") return null;
  const tooHigh = Number(input.value) >= schema.exclusiveMaximum;
  if (input.validity.valid && !tooHigh) return null;
  const number = schema.type === "integer" ? "a whole number" : "a number";
  const kind = schema.multipleOf ? `a multiple of ${schema.multipleOf}` : number;
  return `${schema.title} must be ${kind} ${span(schema.minimum, highest(schema))}.`;
}
