// Each address shows another step or slice, which is read from the top.
window.addEventListener("hashchange", () => window.scrollTo(0, 0));
