"""What a designer would object to and a browser can measure."""

_FAULTS = """() => {
  const main = document.querySelector('[data-testid=stMain]'), faults = [];
  const words = (node) => JSON.stringify(node.textContent.trim().slice(0, 60));
  const seen = (selector) => [...document.querySelectorAll(selector)]
    .filter((node) => node.checkVisibility({visibilityProperty: true}));
  if (main.scrollWidth > main.clientWidth + 1) faults.push('The page scrolls sideways');
  for (const node of seen('[data-testid=stApp] :is(p, div, span, label, h1, h2, h3, h4)')) {
    const cut = node.scrollWidth > node.clientWidth + 1 && node.clientWidth > 1;
    if (cut && getComputedStyle(node).textOverflow === 'ellipsis')
      faults.push(`Clipped: ${words(node)}`);
  }
  for (const node of seen('.js-plotly-plot .main-svg text')) {
    const box = node.getBoundingClientRect(), frame = node.ownerSVGElement.getBoundingClientRect();
    const out = Math.max(frame.left - box.left, box.right - frame.right, box.bottom - frame.bottom);
    if (box.width && out > 3 && !node.closest('.hoverlayer, .legend'))
      faults.push(`Cut off in a figure: ${words(node)}`);
  }
  for (const node of seen('[data-testid=stException]')) faults.push(`Traceback: ${words(node)}`);
  return [...new Set(faults)];
}"""


def layout_faults(page):
    """Sideways scrolling, clipped text and tracebacks on the page as it is now."""
    return page.evaluate(_FAULTS)
