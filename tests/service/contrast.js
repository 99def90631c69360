// The contrast ratio, as WCAG 2 defines it, of each text and of each input's edge that is on show.
() => {
  const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
  function luminance(colour) {
    const [red, green, blue] = channels(colour)
      .map((level) => level / 255)
      .map((level) => (level <= 0.04045 ? level / 12.92 : ((level + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  }
  function behind(node) {
    const { backgroundColor, opacity } = getComputedStyle(node);
    const alpha = channels(backgroundColor)[3] ?? 1;
    if (opacity !== "1" || (alpha > 0 && alpha < 1)) throw new Error(`See-through: ${node.outerHTML}`);
    return alpha ? backgroundColor : behind(node.parentElement);
  }
  const found = [];
  function measure(kind, node, colour, background) {
    const [darker, lighter] = [colour, background].map(luminance).sort((a, b) => a - b);
    found.push({
      kind,
      what: `${node.localName}#${node.id}.${node.className}`,
      ratio: (lighter + 0.05) / (darker + 0.05),
    });
  }
  for (const node of document.querySelectorAll("body *")) {
    if (!node.checkVisibility()) continue;
    const style = getComputedStyle(node);
    const isTypedIn = node.matches("select, textarea, input:is([type=text], [type=number], [type=password])");
    const hasText = [...node.childNodes].some((child) => child.nodeType === Node.TEXT_NODE && child.data.trim());
    if (hasText || isTypedIn) measure("text", node, style.color, behind(node));
    if (node.placeholder) measure("text", node, getComputedStyle(node, "::placeholder").color, behind(node));
    if (isTypedIn || node.matches(".drop, .switch"))
      measure("edge", node, style.borderTopColor, behind(node.parentElement));
  }
  return found;
}
