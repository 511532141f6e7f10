const add = (tag, properties) => document.body.appendChild(Object.assign(document.createElement(tag), properties));
const call = (address) =>
  `const c = new RTCPeerConnection({ iceServers: [{ urls: "stun:${address}" }] }); c.createDataChannel(""); c.setLocalDescription();`;

// An inner frame has WebRTC afresh. Chromium ends a confined page that uses it, so this comes last.
const callFromAFrame = (address) => add("iframe", { srcdoc: `<script>${call(address)}<\/script>` });

// Uses each of the ways in which a web page connects, towards the test's own listener.
function reach(address) {
  const url = `http://${address}/`;
  for (const way of [
    () => fetch(url, { mode: "no-cors" }).catch(() => {}),
    () => new WebSocket(`ws://${address}/`),
    () => navigator.sendBeacon(url),
    () => add("img", { src: url }),
    () => add("script", { src: url }),
    () => add("iframe", { src: url }),
    () => add("link", { rel: "preconnect", href: url }),
    () => add("link", { rel: "prefetch", href: url }),
    () => add("script", { text: call(address) }),
  ]) {
    try {
      way();
    } catch {}
  }
}
