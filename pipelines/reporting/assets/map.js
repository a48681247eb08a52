// The interactive maps, drawn with BokehJS from what atlas.py encodes.
// Users' names reach the page through textContent and Bokeh's escaped tooltips, never as markup.
(() => {
  "use strict";
  const UNKNOWN = "#d5d9de";
  const KINDS = {
    wind: { colour: "#00838f", track: "centre of the gusts" },
    pressure: { colour: "#08306b", track: "centre of the low" },
    domain: { colour: "#8792a0", track: "edge of the weather data" },
  };
  const RANKED = 6;
  const FRAME_MS = 250;
  const shapes = JSON.parse(document.getElementById("shapes").textContent);
  const [west, south, east, north] = shapes.bounds;
  const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  function decodePoints(steps) {
    const xs = new Float64Array(steps.length / 2), ys = new Float64Array(steps.length / 2);
    for (let n = 0, x = 0, y = 0; n < xs.length; n++) {
      xs[n] = west + (x += steps[2 * n]) * shapes.step;
      ys[n] = south + (y += steps[2 * n + 1]) * shapes.step;
    }
    return { xs, ys };
  }

  // For each shape, its parts; for each part, its outer ring and then its holes.
  function decodeOutlines({ points, lengths, strokes, holes }) {
    const flat = decodePoints(points), isHole = new Set(holes);
    const nest = (values) => {
      let stroke = 0, at = 0;
      return strokes.map((count) => {
        const parts = [];
        for (const end = stroke + count; stroke < end; stroke++) {
          if (!isHole.has(stroke)) parts.push([]);
          parts.at(-1).push(values.subarray(at, (at += lengths[stroke])));
        }
        return parts;
      });
    };
    return { xs: nest(flat.xs), ys: nest(flat.ys) };
  }

  // The areas by the way that they are drawn, with each one's position among all areas.
  function areaGroups() {
    const all = shapes.names.map((_, n) => n);
    if (shapes.dots) return [{ form: "dots", members: all, ...decodePoints(shapes.dots) }];
    if (!shapes.outlines) return [];
    const { xs, ys } = decodeOutlines(shapes.outlines), isLine = new Set(shapes.lines);
    const joined = (parts) => parts.flat().flatMap((line) => [...line, NaN]);
    const group = (form, members, pick) => (
      { form, members, xs: members.map((n) => pick(xs[n])), ys: members.map((n) => pick(ys[n])) }
    );
    return [
      group("polygons", all.filter((n) => !isLine.has(n)), (parts) => parts),
      group("lines", shapes.lines, joined),
    ].filter(({ members }) => members.length);
  }

  function written(tenths, layer) {
    if (tenths == null) return "unknown";
    const value = tenths / 10, sign = layer.scale === "difference" && value > 0 ? "+" : "";
    return sign + (Math.abs(value) < 100 ? value : whole.format(value));
  }

  const field = (name) => ({ field: name });
  const groups = areaGroups();

  class AreaMap {
    constructor(root) {
      this.find = (selector) => root.querySelector(selector);
      Object.assign(this, JSON.parse(this.find("script").textContent));
      this.layer = this.layers.find((layer) => !layer.detail);
      this.plot = this.frame();
      this.areas = groups.map((group) => this.addAreas(group));
      this.addStorms();
      this.addControls();
      this.showView(this.views[0]);
      root.map = this;
      this.shown = Bokeh.Plotting.show(this.plot, this.find(".canvas"));
    }

    frame() {
      const zoom = new Bokeh.WheelZoomTool({ modifiers: { ctrl: true }, zoom_on_axis: false });
      const plot = Bokeh.Plotting.figure({
        sizing_mode: "stretch_both",
        match_aspect: true,
        aspect_scale: Math.max(Math.cos(((south + north) * Math.PI) / 360), 0.1),
        background_fill_color: "#eef4f8",
        x_axis_label: "longitude (°E)",
        y_axis_label: "latitude (°N)",
        toolbar_location: "right",
        toolbar_inner: true,
        min_border: 0,
        tools: ["pan", "zoom_in", "zoom_out", zoom, "reset"],
      });
      Object.assign(plot.toolbar, { logo: null, active_scroll: zoom });
      // On a phone a drag scrolls the page, until the pan tool is chosen.
      if (matchMedia("(pointer: coarse)").matches) plot.toolbar.active_drag = null;
      // Areas show where a map is. Without them it needs axes.
      for (const guide of [...plot.xaxes, ...plot.yaxes, ...plot.xgrids, ...plot.ygrids]) {
        guide.visible = !groups.length;
      }
      const extent = plot.scatter([west, east], [south, north], { alpha: 0 });
      const stormy = shapes.names.length && this.views.some((view) => view.storms);
      for (const range of [plot.x_range, plot.y_range]) {
        Object.assign(range, { renderers: [extent], range_padding: stormy ? 0.3 : 0.2 });
      }
      return plot;
    }

    addAreas({ form, members, xs, ys }) {
      const source = new Bokeh.ColumnDataSource();
      const place = [field("xs"), field("ys")], colour = field("colour");
      const renderer = {
        dots: () => this.plot.scatter(
          ...place, { source, size: 4, marker: "square", fill_color: colour, line_color: null }),
        lines: () => this.plot.multi_line(...place, { source, line_color: colour, line_width: 3 }),
        polygons: () => this.plot.multi_polygons(...place, {
          source, fill_color: colour, line_color: "#6b5b3e",
          // Among thousands of small areas, outlines would hide the colours.
          line_width: members.length < 1500 ? 0.5 : 0.08,
        }),
      }[form]();
      const hatched = form === "polygons" && new Bokeh.ColumnDataSource();
      if (hatched) {
        this.plot.multi_polygons(...place, {
          source: hatched, fill_color: null, line_color: null,
          hatch_pattern: "/", hatch_color: "#5c636b", hatch_scale: 6, hatch_weight: 0.6,
        });
      }
      // Pale lines need a dark ground.
      if (form === "lines") this.plot.background_fill_color = "#8792a0";
      const tooltips = this.layers.map(({ title, column }) => [title, `@${column}`]);
      this.plot.add_tools(new Bokeh.HoverTool({
        renderers: [renderer], tooltips: [["Area", "@name"], ...tooltips], limit: 1,
        point_policy: "follow_mouse", line_policy: "interp", visible: false,
      }));
      // A finger cannot hover.
      const execute = () => source.inspected.indices.slice(0, 1).forEach((n) => this.mark(members[n]));
      const tap = new Bokeh.TapTool({
        renderers: [renderer], behavior: "inspect", callback: { execute }, visible: false,
      });
      this.plot.add_tools(tap);
      this.plot.toolbar.active_tap = tap;
      return { source, hatched, members, xs, ys, name: members.map((n) => shapes.names[n]) };
    }

    addStorms() {
      const sourceOf = () => new Bokeh.ColumnDataSource({ data: { xs: [], ys: [], colour: [] } });
      [this.outlines, this.tracks, this.centres, this.marked] = [0, 1, 2, 3].map(sourceOf);
      const place = [field("xs"), field("ys")], colour = field("colour");
      // The overlay has its own canvas, so the slider does not repaint thousands of areas.
      const level = groups.length ? "overlay" : "glyph";
      this.plot.multi_polygons(...place, {
        source: this.outlines, level, line_color: colour, line_width: 2,
        fill_color: colour, fill_alpha: 0.04,
      });
      this.plot.multi_line(...place, {
        source: this.tracks, level, line_color: colour, line_width: 2, line_dash: "dotted",
      });
      this.plot.scatter(...place, {
        source: this.centres, level, size: 11, fill_color: colour, line_color: "white",
      });
      this.plot.scatter(...place, {
        source: this.marked, level, size: 22, fill_color: null, line_color: "black", line_width: 2,
      });
    }

    addControls() {
      const chooser = this.find("select"), slider = this.find(".clock input");
      chooser.append(...this.views.map(({ name }) => element("option", { textContent: name })));
      chooser.onchange = () => this.showView(this.views[chooser.selectedIndex]);
      this.buttons = this.layers.filter((layer) => !layer.detail).map((layer) => {
        const onclick = () => this.showLayer(layer);
        return element("button", { type: "button", textContent: layer.title, onclick, layer });
      });
      if (this.buttons.length > 1) this.find(".layers").append(...this.buttons);
      this.find(".ranking").hidden = !this.layer;
      this.find(".ranking input").oninput = () => this.rank();
      slider.oninput = () => this.showTime(slider.valueAsNumber);
      this.find(".clock button").onclick = () => this.play(!this.playing);
    }

    play(on) {
      clearInterval(this.playing);
      const slider = this.find(".clock input");
      const advance = () => this.showTime((slider.valueAsNumber + 1) % this.view.times.length);
      this.playing = on ? setInterval(advance, FRAME_MS) : null;
      this.find(".clock button").textContent = on ? "Pause" : "Play";
    }

    showView(view) {
      this.view = view;
      this.play(false);
      this.find(".about").textContent = `${view.note} ${view.storm_note ?? ""}`;
      for (const area of this.areas) {
        area.details = Object.fromEntries(this.layers.map((layer) => {
          const values = view.values[layer.column] ?? [];
          const unit = layer.unit.replace("predicted minus observed ", "");
          const text = (n) => written(values[n], layer) + (values[n] == null ? "" : ` ${unit}`);
          return [layer.column, area.members.map(text)];
        }));
      }
      this.storms = view.storms && decodeOutlines(view.storms);
      this.paths = (view.tracks ?? []).map((track) => ({ ...track, ...decodePoints(track.points) }));
      if (view.domain) this.paths.push({ kind: "domain", at: [], ...decodePoints(view.domain) });
      this.tracks.data = AreaMap.columns(this.paths);
      this.find(".clock").hidden = !view.times;
      this.find(".clock input").max = (view.times?.length ?? 1) - 1;
      this.showTime(view.first ?? 0);
      this.showLayer(this.layer);
      if (this.chosen !== undefined) this.mark(this.chosen);
    }

    static columns(rows) {
      return {
        xs: rows.map(({ xs }) => xs),
        ys: rows.map(({ ys }) => ys),
        colour: rows.map(({ kind }) => KINDS[kind].colour),
      };
    }

    showTime(frame) {
      const { frames = [], kinds } = this.view.storms ?? {};
      this.find(".clock input").value = frame;
      this.find(".clock output").textContent = this.view.times?.[frame] ?? "";
      this.outlines.data = AreaMap.columns(frames.flatMap((own, n) => (
        own === frame ? [{ xs: this.storms.xs[n], ys: this.storms.ys[n], kind: kinds[n] }] : []
      )));
      this.centres.data = AreaMap.columns(this.paths.filter(({ at }) => at[frame] >= 0).map(
        ({ xs, ys, at, kind }) => ({ xs: xs[at[frame]], ys: ys[at[frame]], kind })));
    }

    showLayer(layer) {
      this.layer = layer;
      this.values = this.view.values[layer?.column] ?? [];
      const colourOf = (tenths) => (
        tenths == null ? UNKNOWN : layer.colours[layer.edges.filter((e) => tenths >= 10 * e).length]
      );
      for (const { source, hatched, members, xs, ys, name, details } of this.areas) {
        const colour = members.map((n) => colourOf(this.values[n]));
        source.data = { xs, ys, name, colour, ...details };
        // As one shape, since Bokeh prepares a pattern for each.
        const unknown = (all) => [all.filter((_, n) => layer && this.values[members[n]] == null).flat()];
        if (hatched) hatched.data = { xs: unknown(xs), ys: unknown(ys) };
      }
      for (const button of this.buttons) button.ariaPressed = String(button.layer === layer);
      this.showLegend();
      if (layer) this.rank();
    }

    showLegend() {
      const key = (text, className, style) => element("li", {}, element("i", { className, style }), text);
      const { labels = [], colours, title, unit } = this.layer ?? {};
      const keys = labels.map((label, n) => key(label, "", `background: ${colours[n]}`));
      if (this.layer) keys.push(key("unknown", "unknown", ""));
      for (const [name, { colour, track }] of Object.entries(KINDS)) {
        const style = `border-color: ${colour}`;
        if (this.view.storms?.kinds.includes(name)) keys.push(key(this.view.meanings[name], "line", style));
        if (this.paths.some(({ kind }) => kind === name)) {
          keys.push(key(track, "line", `${style}; border-style: dotted`));
        }
      }
      this.find(".unit").textContent = this.layer ? `${title} (${unit})` : "";
      this.find(".legend").replaceChildren(...keys);
    }

    rank() {
      const sought = this.find(".ranking input").value.trim().toLowerCase();
      const size = (n) => (this.values[n] == null ? -1 : Math.abs(this.values[n]));
      const found = shapes.names.flatMap((name, n) => (name.toLowerCase().includes(sought) ? [n] : []));
      const rows = found.sort((a, b) => size(b) - size(a)).slice(0, RANKED).map((n) => element(
        "li", {}, element(
          "button", { type: "button", onclick: () => this.mark(n) },
          element("span", { textContent: shapes.names[n] }),
          element("b", { textContent: written(this.values[n], this.layer) }))));
      this.find(".ranking h3").textContent = sought ? `${whole.format(found.length)} found` : "Largest";
      this.find(".ranking ol").replaceChildren(...rows);
    }

    // Ring an area on the map, and write its values below.
    mark(n) {
      const { members, xs, ys, details } = this.areas.find((area) => area.members.includes(n));
      const own = members.indexOf((this.chosen = n));
      const values = this.layers.map(({ title, column }) => `${title}: ${details[column][own]}.`);
      this.find(".chosen").replaceChildren(
        element("b", { textContent: shapes.names[n] }), ` ${values.join(" ")}`);
      const middle = (nested) => {
        const values = [nested].flat(3).flatMap((v) => (v.length ? [...v] : v)).filter(Number.isFinite);
        return [values.reduce((sum, value) => sum + value) / values.length];
      };
      this.marked.data = { xs: middle(xs[own]), ys: middle(ys[own]) };
    }
  }

  document.querySelectorAll(".map").forEach((root) => new AreaMap(root));
})();
