// Displays the list of videos. Every visible row is fetched again at each poll.
import { readList } from "./api.js";
import { $, on, setBadge, setText } from "./dom.js";
import { withErrorReporting } from "./errors.js";
import { isActive, showJob, shown, titleOf } from "./job.js";
import { when } from "./format.js";

const PAGE_ROWS = 10;
const rows = new Map(); // Maps a job's id to its element.
let jobs = [];
let wantedRows = PAGE_ROWS;
let version = 0; // Each local change increments it, so that a stale response cannot undo the change.
let isFirstAnswer = true;

export async function refreshJobs() {
  const asked = version;
  const { entries, hasMore } = await readList("v1/videos", wantedRows);
  if (asked !== version) return;
  jobs = entries;
  $("more").hidden = !hasMore;
  draw();
  if (isFirstAnswer) await showActiveJob();
}

/** Displays the active job after a reload. In a long queue, the running job may be far down the list. */
async function showActiveJob() {
  const asked = version;
  const [running] = jobs.some(isActive) ? (await readList("v1/videos", 1, { status: "running" })).entries : [];
  if (asked !== version) return;
  isFirstAnswer = false;
  const job = running ?? jobs.find(isActive);
  if (job && !shown.job) showJob(job, { focus: false });
}

export function addJob(job) {
  version++;
  jobs = [job, ...jobs.filter(({ id }) => id !== job.id)];
  showJob(job);
}

function draw() {
  jobs = jobs.filter(({ id }) => !shown.gone.has(id)).map((job) => (job.id === shown.job?.id ? shown.job : job));
  for (const [id, row] of rows) {
    if (jobs.some((job) => job.id === id)) continue;
    row.remove();
    rows.delete(id);
  }
  jobs.forEach((job, index) => {
    if (!rows.has(job.id)) rows.set(job.id, $("job-row").content.firstElementChild.cloneNode(true));
    const row = rows.get(job.id);
    if ($("jobs").children[index] !== row) $("jobs").insertBefore(row, $("jobs").children[index] ?? null);
    setText(row.querySelector("strong"), titleOf(job));
    setText(row.querySelector("time"), when(job.created_at));
    setBadge(row.querySelector(".badge"), job.status);
    Object.assign(row.firstElementChild, {
      ariaCurrent: String(job.id === shown.job?.id),
      onclick: () => showJob(job),
    });
  });
  $("no-jobs").hidden = jobs.length > 0;
}

$("more").onclick = withErrorReporting("videos", async () => {
  const first = jobs.length;
  version++;
  wantedRows = first + PAGE_ROWS;
  await refreshJobs();
  $("jobs").children[first]?.firstElementChild.focus();
});
on("job", draw);
