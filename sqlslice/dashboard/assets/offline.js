// Dash says nothing when a request fails, and does not repeat it. So the page says what is wrong, and
// loads itself again once the server answers.
const plainFetch = window.fetch;
const RETRY_MILLISECONDS = 700;

async function recover() {
  const status = await plainFetch("_dash-dependencies").then((answer) => answer.status, () => 0);
  if (status === 200) return location.reload();
  document.body.dataset.lost = status === 401 ? "token" : "server";
  setTimeout(recover, RETRY_MILLISECONDS);
}

function lost() {
  if (document.body.dataset.lost) return;
  document.body.dataset.lost = "server";
  setTimeout(recover, RETRY_MILLISECONDS);
}

window.fetch = (...request) => {
  const answer = plainFetch(...request);
  // A proxy answers for a server that is gone with 502 to 504.
  answer.then(({ status }) => (status === 401 || status > 500) && lost(), lost);
  return answer;
};
