// Runs on the audio thread, and posts the microphone's sound as chunks of 16-bit samples at a session's rate.

const CHUNK_SECONDS = 0.02;

class Capture extends AudioWorkletProcessor {
  #chunk = [];
  // An output sample is the mean of the input samples in its period, which keeps most aliasing out.
  #sum = 0;
  #count = 0;
  #phase = 0;

  constructor({ processorOptions }) {
    super();
    this.rate = processorOptions.rate;
  }

  process([[samples = []]]) {
    for (const sample of samples) {
      this.#sum += sample;
      this.#count++;
      this.#phase += this.rate;
      if (this.#phase < sampleRate) continue;
      const mean = Math.min(Math.max(this.#sum / this.#count, -1), 1);
      for (; this.#phase >= sampleRate; this.#phase -= sampleRate) this.#chunk.push(mean * (2 ** 15 - 1));
      this.#sum = this.#count = 0;
    }
    const length = Math.round(CHUNK_SECONDS * this.rate);
    if (this.#chunk.length >= length) this.port.postMessage(Int16Array.from(this.#chunk.splice(0, length)));
    return true;
  }
}

registerProcessor("capture", Capture);
