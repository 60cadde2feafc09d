// Dash says nothing when its server is gone, so the page would look alive.
const plainFetch = window.fetch;
window.fetch = (...request) => {
  const answer = plainFetch(...request);
  const mark = (failed) => document.body.classList.toggle("unreachable", failed);
  answer.then(() => mark(false), () => mark(true));
  return answer;
};
