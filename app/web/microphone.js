// Sends what the microphone hears to a live session, a turn for each stretch of speech.

const MIN_SPEECH_LEVEL = 100; // A chunk whose RMS is below this, about -50 dBFS, is silence.
// This much silence ends a turn. Any delay that the network has added to a turn ends with it.
const TURN_END_SECONDS = 0.6;

/** Starts to listen, and returns a function that stops. */
export async function speakThrough(live) {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the microphone only on https or localhost.");
  const audio = { echoCancellation: true, noiseSuppression: true, autoGainControl: true };
  const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch(() => {
    throw new Error("The microphone is missing or was not allowed. Type what to say instead.");
  });
  const context = new AudioContext(); // Not every browser can connect a microphone at the session's rate.
  const release = () => {
    for (const track of stream.getTracks()) track.stop();
    context.close();
  };
  await context.audioWorklet.addModule(new URL("microphone-worklet.js", import.meta.url)).catch((error) => {
    release();
    throw error;
  });
  const rate = live.about.sample_rate;
  const settings = { processorOptions: { rate }, numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
  const capture = new AudioWorkletNode(context, "capture", settings);
  context.createMediaStreamSource(stream).connect(capture);

  let secondsLeftInTurn = 0;
  capture.port.onmessage = ({ data: samples }) => {
    if (Math.hypot(...samples) / Math.sqrt(samples.length) >= MIN_SPEECH_LEVEL) secondsLeftInTurn = TURN_END_SECONDS;
    if (secondsLeftInTurn <= 0) return;
    live.push(samples);
    secondsLeftInTurn -= samples.length / rate;
    if (secondsLeftInTurn <= 0) live.endTurn();
  };
  return () => {
    capture.port.onmessage = null;
    release();
    live.endTurn();
  };
}
