// Takes the lines of a finished translation back into the form, to be corrected and dubbed again.
import { blob } from "./api.js";
import { chooseAvatar, findAvatar } from "./avatars.js";
import { $ } from "./dom.js";
import { withErrorReporting } from "./errors.js";
import { shown } from "./job.js";
import { setValue } from "./options.js";
import { chosenAvatar, speakerFile } from "./speaker.js";
import { parseTranslation } from "./subtitles.js";
import { useTask } from "./task.js";
import { editTranslation, hasTranslation } from "./translation.js";

/** Puts the job's footage in the form. The server keeps no upload of a finished job, unless it is an avatar. */
function useFootageOf({ avatar, inputs }) {
  if (avatar && !findAvatar(avatar)) throw new Error("This video's avatar has been deleted.");
  if (avatar && chosenAvatar()?.id !== avatar) chooseAvatar(findAvatar(avatar));
  if (!avatar && speakerFile()?.name !== inputs.video) {
    throw new Error(`First choose ${inputs.video} again, at the top of the page. The server has not kept it.`);
  }
}

$("correct").onclick = withErrorReporting("videos", async () => {
  const { job } = shown;
  const translation = parseTranslation(await (await blob(`v1/videos/${job.id}/translation`)).text());
  useFootageOf(job);
  if (hasTranslation(translation.language) && !confirm("Replace the lines in the form with this video's?")) return;
  setValue("translate", translation.language);
  useTask("translate");
  editTranslation(translation);
});
