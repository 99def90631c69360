// Plays a live session on a canvas, with its sound. It imports nothing, so it can be copied.

const HEADER_BYTES = 24;
const BUFFER_SECONDS = 0.025; // Audio starts this long after it arrives.
const UNDERRUN_BUFFER_SECONDS = 0.1; // This longer buffer is used after an underrun.
const SLACK_SECONDS = 0.01; // A buffer that has grown by more than this shrinks in the next silence.
const MAX_OUTPUT_LATENCY_SECONDS = 0.5; // A longer measurement means that the browser's clock is wrong.
const MAX_PICTURE_WAIT_SECONDS = 2.5; // A frame can bring 2 s of delayed audio, which plays before its picture.
const JPEG_MARKER = 0xffd8;
const MAX_MESSAGE_SAMPLES = 2 ** 18;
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
  const player = new AudioPlayer(about.sample_rate);

  let shown = -1;
  async function show(image, time) {
    const bitmap = await createImageBitmap(image);
    image.close?.(); // The decoder stalls unless its frames are released.
    await new Promise((resolve) => setTimeout(resolve, 1000 * player.secondsUntil(time)));
    if (time > shown) {
      shown = time;
      canvas.getContext("2d").drawImage(bitmap, 0, 0);
      onEvent({ type: "picture", time });
    }
    bitmap.close();
  }

  let decoder = null;
  if (h264) {
    const error = () => send({ type: "use_jpeg" });
    decoder = new VideoDecoder({ output: (frame) => show(frame, frame.timestamp / 1e6), error });
    decoder.configure(H264);
  }

  socket.onmessage = ({ data }) => {
    if (typeof data === "string") {
      const event = JSON.parse(data);
      if (event.type === "interrupted") player.stop();
      return onEvent(event);
    }
    send({ type: "ack" });
    const header = new DataView(data);
    const time = header.getFloat64(0, true);
    const audioTime = header.getFloat64(8, true);
    const audioBytes = header.getUint32(16, true);
    player.play(new Int16Array(data, HEADER_BYTES, audioBytes / 2), audioTime);
    const picture = new Uint8Array(data, HEADER_BYTES + audioBytes);
    if (header.getUint16(picture.byteOffset) === JPEG_MARKER) return show(new Blob([picture]), time);
    if (decoder.state === "closed") return; // The decoder has failed, and the server has yet to switch to JPEG.
    const type = header.getUint8(20) ? "key" : "delta";
    decoder.decode(new EncodedVideoChunk({ type, timestamp: Math.round(time * 1e6), data: picture }));
  };
  const closed = new Promise((resolve) => socket.addEventListener("close", resolve));
  socket.onclose = ({ code, reason }) => {
    if (decoder?.state === "configured") decoder.close();
    player.close();
    onEvent({ type: "closed", code, reason });
  };

  return {
    about,
    /** Sends speech, which must be a mono Int16Array at `about.sample_rate`. */
    push(samples) {
      for (let at = 0; at < samples.length; at += MAX_MESSAGE_SAMPLES) {
        socket.send(samples.subarray(at, at + MAX_MESSAGE_SAMPLES));
      }
    },
    say: (text) => send({ type: "text", text }),
    endTurn: () => send({ type: "end_turn" }),
    interrupt: () => send({ type: "interrupt" }),
    express: (name) => send({ type: "expression", name }),
    /** Silences the sound, or restores it. The pictures go on. */
    mute: (isMuted) => void (player.volume.gain.value = isMuted ? 0 : 1),
    /** Resolves once the socket has closed. */
    async close() {
      socket.close();
      await closed;
    },
  };
}

/** Plays audio by its timestamps, and provides the clock that the pictures follow. */
class AudioPlayer {
  #origin = -Infinity; // This is the audio context's time at the session's start.
  #sources = new Set();
  static #audioSessionUsers = new Set(); // Sessions can overlap, so the last to close restores the type.

  constructor(sampleRate) {
    // By default, an iPhone's silent switch mutes Web Audio. The type "playback" would also prevent that,
    // but it stops the microphone, which a voice agent's page needs.
    if (navigator.audioSession?.type === "auto" || AudioPlayer.#audioSessionUsers.size) {
      navigator.audioSession.type = "play-and-record";
      AudioPlayer.#audioSessionUsers.add(this);
    }
    this.context = new AudioContext({ sampleRate, latencyHint: "interactive" });
    this.volume = new GainNode(this.context);
    this.volume.connect(this.context.destination);
  }

  play(samples, time) {
    const { currentTime, sampleRate, state } = this.context;
    // Without an output device, Firefox never resumes, and rejects each attempt when the context is closed.
    if (state !== "running") return void this.context.resume().catch(() => {});
    const lead = this.#origin + time - currentTime;
    const speaking = this.#sources.size > 0;
    if (lead < 0 || (!speaking && lead > BUFFER_SECONDS + SLACK_SECONDS)) {
      const buffer = speaking ? UNDERRUN_BUFFER_SECONDS : BUFFER_SECONDS;
      // Round to a whole sample, or the chunks would click where they join.
      this.#origin = Math.round((currentTime + buffer - time) * sampleRate) / sampleRate;
    }
    if (!samples.some(Boolean)) return; // Silence need not be played.
    const buffer = this.context.createBuffer(1, samples.length, sampleRate);
    buffer.copyToChannel(Float32Array.from(samples, (sample) => sample / 2 ** 15), 0);
    const source = new AudioBufferSourceNode(this.context, { buffer });
    source.onended = () => this.#sources.delete(source);
    this.#sources.add(source);
    source.connect(this.volume);
    source.start(this.#origin + time);
  }

  stop() {
    for (const source of this.#sources) source.stop();
  }

  close() {
    this.context.close();
    const users = AudioPlayer.#audioSessionUsers;
    if (users.delete(this) && !users.size) navigator.audioSession.type = "auto";
  }

  /** Returns how long it will be until this time of the session is heard. */
  secondsUntil(time) {
    const { contextTime, performanceTime } = this.context.getOutputTimestamp();
    const { currentTime, outputLatency = 0, state } = this.context;
    if (state !== "running" || !performanceTime) return 0;
    const measured = currentTime - contextTime - (performance.now() - performanceTime) / 1000;
    const latency = Math.abs(measured) < MAX_OUTPUT_LATENCY_SECONDS ? measured : outputLatency;
    return Math.min(Math.max(this.#origin + time - currentTime + latency, 0), MAX_PICTURE_WAIT_SECONDS);
  }
}
