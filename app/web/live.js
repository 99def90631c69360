// Plays a live session on a canvas, with its sound. It imports nothing, so it can be copied.

const HEADER_BYTES = 24;
const BUFFER_SECONDS = 0.025; // between a sound's arrival and its start
const STALL_BUFFER_SECONDS = 0.1; // the same, after speech has come too late
const SLACK_SECONDS = 0.01; // a buffer that has grown by more is cut back in the next silence
const MESSAGE_SAMPLES = 2 ** 18;
const H264 = { codec: "avc1.42e028", optimizeForLatency: true };

/**
 * Opens the `url` that POST /v1/live gave. Browsers play sound only after a click or a key.
 * `onEvent` gets the server's events, and {type: "picture", time} and {type: "closed", code, reason}.
 */
export async function connect(url, canvas, onEvent = () => {}) {
  // WebCodecs is absent on plain http away from localhost.
  const h264 = (await globalThis.VideoDecoder?.isConfigSupported(H264))?.supported;
  const socket = Object.assign(new WebSocket(`${url}?codec=${h264 ? "h264" : "jpeg"}`), { binaryType: "arraybuffer" });
  const send = (message) => socket.send(JSON.stringify(message));
  const about = await new Promise((resolve, reject) => {
    socket.onmessage = ({ data }) => resolve(JSON.parse(data));
    socket.onclose = () => reject(new Error("The live session could not be opened."));
  });
  Object.assign(canvas, { width: about.width, height: about.height });
  const speaker = new Speaker(about.sample_rate);

  let shown = -1;
  async function show(image, time) {
    const bitmap = await createImageBitmap(image);
    image.close?.(); // a decoder has only a few frames to lend
    await new Promise((resolve) => setTimeout(resolve, 1000 * speaker.secondsUntil(time)));
    if (time > shown) {
      shown = time;
      canvas.getContext("2d").drawImage(bitmap, 0, 0);
      onEvent({ type: "picture", time });
    }
    bitmap.close();
  }

  let decoder = null;
  if (h264) {
    const error = ({ message }) => {
      onEvent({ type: "error", code: "decoder_failed", detail: message });
      socket.close();
    };
    decoder = new VideoDecoder({ output: (frame) => show(frame, frame.timestamp / 1e6), error });
    decoder.configure(H264);
  }

  socket.onmessage = ({ data }) => {
    if (typeof data === "string") {
      const event = JSON.parse(data);
      if (event.type === "interrupted") speaker.stop();
      return onEvent(event);
    }
    send({ type: "ack" });
    const header = new DataView(data);
    const [time, soundTime, soundBytes] = [header.getFloat64(0, true), header.getFloat64(8, true), header.getUint32(16, true)];
    speaker.play(new Int16Array(data, HEADER_BYTES, soundBytes / 2), soundTime);
    const picture = new Uint8Array(data, HEADER_BYTES + soundBytes);
    if (!decoder) return show(new Blob([picture]), time);
    const type = header.getUint8(20) ? "key" : "delta";
    decoder.decode(new EncodedVideoChunk({ type, timestamp: Math.round(time * 1e6), data: picture }));
  };
  socket.onclose = ({ code, reason }) => {
    if (decoder?.state === "configured") decoder.close();
    speaker.context.close();
    onEvent({ type: "closed", code, reason });
  };

  return {
    about,
    /** An Int16Array, mono, at `about.sample_rate`. */
    push(samples) {
      for (let at = 0; at < samples.length; at += MESSAGE_SAMPLES) socket.send(samples.subarray(at, at + MESSAGE_SAMPLES));
    },
    say: (text) => send({ type: "text", text }),
    endTurn: () => send({ type: "end_turn" }),
    interrupt: () => send({ type: "interrupt" }),
    close: () => socket.close(),
  };
}

/** Plays sound by its timestamps, and is the clock of the pictures. */
class Speaker {
  #origin = -Infinity; // the context's time at the session's start
  #sources = new Set();

  constructor(sampleRate) {
    this.context = new AudioContext({ sampleRate, latencyHint: "interactive" });
  }

  play(samples, time) {
    const { currentTime, sampleRate, state } = this.context;
    if (state !== "running") return void this.context.resume();
    const [lead, speaking, audible] = [this.#origin + time - currentTime, this.#sources.size > 0, samples.some(Boolean)];
    if (lead < 0 || (!speaking && lead > BUFFER_SECONDS + SLACK_SECONDS)) {
      const buffer = speaking ? STALL_BUFFER_SECONDS : BUFFER_SECONDS;
      // On a whole sample, or the pieces would click where they join.
      this.#origin = Math.round((currentTime + buffer - time) * sampleRate) / sampleRate;
    }
    if (!audible) return;
    const buffer = this.context.createBuffer(1, samples.length, sampleRate);
    buffer.copyToChannel(Float32Array.from(samples, (sample) => sample / 2 ** 15), 0);
    const source = new AudioBufferSourceNode(this.context, { buffer });
    source.onended = () => this.#sources.delete(source);
    this.#sources.add(source);
    source.connect(this.context.destination);
    source.start(this.#origin + time);
  }

  stop() {
    for (const source of this.#sources) source.stop();
  }

  /** Until this time of the session is heard. */
  secondsUntil(time) {
    const { contextTime, performanceTime } = this.context.getOutputTimestamp();
    if (this.context.state !== "running" || !performanceTime) return 0;
    return Math.max(this.#origin + time - contextTime - (performance.now() - performanceTime) / 1000, 0);
  }
}
