// Runs before a page's own scripts. The page can tamper with it, but only spoils its own result.
(() => {
  // Its connections are shut off anyway, but it would still list this machine's addresses.
  delete window.RTCPeerConnection;
  delete window.webkitRTCPeerConnection;
  if (window !== top) return;
  const TICK_MS = 20;
  const QUIET_TICKS = 2; // Counted, not timed, so that a busy machine waits longer.
  const LONGEST_TIMER_MS = 1500; // A longer one is a time-out or a poll, not a step of loading.
  const RESTLESS_MS = 3000; // A carousel or a clock never comes to rest.
  const MOST_WAVES = 5; // Of requests. Later ones are polls, and do not put that limit off.
  const MOST_FRAMES = 30;
  const EMPTY_MS = 5000; // A page that shows nothing yet gets this long.
  const LEAST_TEXT = 50;

  const later = setTimeout.bind(window);
  const now = performance.now.bind(performance);
  const timers = new Set();
  const shadows = new WeakMap();
  let requests = 0;
  let framesAsked = 0;
  let stirred = false;
  let hasShadows = false;

  const stir = () => { stirred = true; };
  const requestEnded = () => { requests--; stir(); };
  const wrap = (owner, name, apply) => { owner[name] = new Proxy(owner[name], { apply }); };
  const awaited = (original, self, values) => {
    const promise = Reflect.apply(original, self, values);
    requests++;
    promise.then(requestEnded, requestEnded);
    return promise;
  };

  const observer = new MutationObserver(stir);
  const observe = (root) => observer.observe(root, {
    subtree: true, childList: true, characterData: true, attributeFilter: ["href", "content"],
  });
  observe(document);

  wrap(window, "fetch", awaited);
  for (const name of ["json", "text", "arrayBuffer", "blob"]) wrap(Response.prototype, name, awaited);
  wrap(XMLHttpRequest.prototype, "send", (send, request, values) => {
    Reflect.apply(send, request, values);
    if (request.readyState === XMLHttpRequest.DONE) return;
    requests++;
    request.addEventListener("loadend", requestEnded, { once: true });
  });
  wrap(window, "setTimeout", (set, _, [work, delay, ...values]) => {
    if (typeof work !== "function" || delay > LONGEST_TIMER_MS) return set(work, delay, ...values);
    const id = set(() => { timers.delete(id); stir(); work.apply(window, values); }, delay);
    timers.add(id);
    return id;
  });
  for (const name of ["clearTimeout", "clearInterval"]) {
    wrap(window, name, (clear, _, [id]) => { timers.delete(id); clear(id); });
  }
  for (const name of ["requestAnimationFrame", "requestIdleCallback"]) {
    wrap(window, name, (request, _, [work, options]) => {
      // An animation asks for frames without end, so only a page's first ones are waited for.
      const counted = ++framesAsked <= MOST_FRAMES;
      const id = request((time) => { if (timers.delete(name + id)) stir(); work(time); }, options);
      if (counted) timers.add(name + id);
      return id;
    });
    const cancel = name.replace("request", "cancel");
    wrap(window, cancel, (forget, _, [id]) => { timers.delete(name + id); forget(id); });
  }
  // Its first report comes with the next frame.
  wrap(IntersectionObserver.prototype, "observe", (start, watcher, values) => {
    requestAnimationFrame(stir);
    return Reflect.apply(start, watcher, values);
  });
  // React slices long work with messages to itself, and changes the DOM only at the end.
  wrap(MessagePort.prototype, "postMessage", (post, port, values) => {
    stir();
    return Reflect.apply(post, port, values);
  });
  wrap(Element.prototype, "attachShadow", (attach, host, values) => {
    const root = Reflect.apply(attach, host, values);
    shadows.set(host, root);
    hasShadows = true;
    observe(root);
    return root;
  });

  const isEmpty = () =>
    !hasShadows && !document.links.length && (document.body?.innerText.trim().length ?? 0) < LEAST_TEXT;

  // A copy with what components show in place of their markup, as search engines read it.
  const flattened = (node, inert) => {
    const copy = inert.importNode(node, false);
    const assigned = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
    const children = assigned.length ? assigned : (shadows.get(node) ?? node.shadowRoot ?? node).childNodes;
    for (const child of children) copy.appendChild(flattened(child, inert));
    return copy;
  };

  const snapshot = (most) => {
    for (const fallback of document.querySelectorAll("noscript")) fallback.remove();
    let root = document.documentElement;
    if (hasShadows) root = flattened(root, document.implementation.createHTMLDocument());
    const html = (document.doctype ? "<!DOCTYPE html>" : "") + (root?.outerHTML ?? "");
    return [location.href, html.slice(0, most + 1), isEmpty()];
  };

  const settled = (most) => new Promise((resolve) => {
    let calm = 0;
    let since = now();
    let waves = 0;
    let wasLoading = false;
    const tick = () => {
      const loading = requests > 0 || document.readyState !== "complete";
      if (loading && !wasLoading) waves++;
      if (loading && waves <= MOST_WAVES) since = now();
      wasLoading = loading;
      calm = loading || stirred || timers.size ? 0 : calm + 1;
      stirred = false;
      const waited = now() - since;
      const resting = calm >= QUIET_TICKS || (waited > RESTLESS_MS && !loading);
      if (resting && (waited > EMPTY_MS || !isEmpty())) resolve(snapshot(most));
      else later(tick, TICK_MS);
    };
    later(tick, TICK_MS);
  });

  Object.defineProperty(window, "__crawlme", { value: Object.freeze({ settled, snapshot }) });
})();
