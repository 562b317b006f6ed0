/* The manual's search runs in a web worker, which a browser refuses to start for a page that is opened from the disk.
 * There, this stands in for `Worker`, and runs the worker's script in a hidden frame. */
if (location.protocol === "file:") {
  window.Worker = class {
    constructor(url) {
      this.frame = document.body.appendChild(Object.assign(document.createElement("iframe"), {hidden: true}));
      this.scope = this.frame.contentWindow;
      this.scope.postMessage = data => setTimeout(() => this.onmessage?.({data: structuredClone(data)}));
      this.loaded = new Promise(onload => {
        const script = Object.assign(this.scope.document.createElement("script"), {src: url, onload});
        script.onerror = event => this.onerror?.(event);
        this.scope.document.head.append(script);
      });
    }

    postMessage(message) {
      const data = this.scope.structuredClone(message);
      this.loaded.then(() => this.scope.dispatchEvent(new this.scope.MessageEvent("message", {data})));
    }

    terminate() {
      this.frame.remove();
    }
  };
}
