// Rewriting VRML97 as the part of it that three.js's loader reads.
//
// That loader fails on a prototype, on a route within a node and on numbers such as `1.`. It leaves
// out all that is under an Inline, LOD, Switch or Billboard, and ignores a transform's centre.

import { decodeText, resolve } from "./files";

/** A few lines can name billions of nodes or vertices, by USE or by a grid's size. */
const MAX_NODES = 200_000;
const MAX_VERTICES = 2_000_000;
const MAX_TOKENS = 4_000_000;

const GROUPS = ["Group", "Anchor", "Billboard", "Collision"];
const OTHERS =
  `Appearance Material ImageTexture PixelTexture TextureTransform Color Coordinate Normal TextureCoordinate
  Box Cone Cylinder Sphere ElevationGrid Extrusion IndexedFaceSet IndexedLineSet PointSet`.split(/\s+/);

interface Node {
  readonly type: string;
  /** The file that it is in. */
  readonly file: string;
  readonly fields: Map<string, (string | Node)[]>;
}

/** The text for the loader. In it a texture's URL is an index into `images`. */
export function simplifyVrml(
  data: Uint8Array,
  files: Map<string, Uint8Array>,
): { text: string; images: string[] } {
  const writer = new Writer(files);
  const { text } = writer.group(new Parser(decodeText(data), "").nodes());
  return { text: `#VRML V2.0 utf8\n${text}`, images: writer.images };
}

class Parser {
  private readonly tokens: string[] = [];
  private at = 0;
  private readonly named = new Map<string, Node>();

  constructor(
    text: string,
    private readonly file: string,
  ) {
    if (!text.trimStart().startsWith("#VRML V2.0")) throw new Error("a model is not VRML97");
    for (const [token] of text.matchAll(/#[^\n\r]*|"(?:[^"\\]|\\.)*"?|[{}[\]]|[^\s,{}[\]"#]+/gs)) {
      if (token[0] !== "#" && this.tokens.push(token) > MAX_TOKENS)
        throw new Error("a VRML model is too large");
    }
  }

  nodes(): Node[] {
    return this.values(undefined).filter((value) => typeof value !== "string");
  }

  /** All up to a closing bracket or the end. */
  private values(end: string | undefined): (string | Node)[] {
    const values = [];
    while (this.tokens[this.at] !== end) {
      const value = this.skipStatement()
        ? undefined
        : isLiteral(this.tokens[this.at])
          ? this.take()
          : this.node();
      if (value !== undefined) values.push(value);
    }
    this.at++;
    return values;
  }

  private node(): Node | undefined {
    const word = this.take();
    if (word === "NULL") return undefined;
    if (word === "USE") return this.named.get(this.take());
    const name = word === "DEF" ? this.take() : undefined;
    const node: Node = { type: name === undefined ? word : this.take(), file: this.file, fields: new Map() };
    if (this.tokens[this.at] !== "{") throw new Error(`a VRML model has no "{" after ${node.type}`);
    if (node.type === "Script") {
      this.skipBetween("{", "}");
      return undefined;
    }
    for (this.at++; this.tokens[this.at] !== "}";) {
      if (!this.skipStatement()) node.fields.set(this.take(), this.field());
    }
    this.at++;
    if (name !== undefined) this.named.set(name, node);
    return node;
  }

  private field(): (string | Node)[] {
    if (this.tokens[this.at] === "[") return (this.at++, this.values("]"));
    const literals = [];
    while (isLiteral(this.tokens[this.at])) literals.push(this.take());
    return literals.length > 0 ? literals : [this.node() ?? []].flat();
  }

  private skipStatement(): boolean {
    const word = this.tokens[this.at];
    if (word !== "ROUTE" && word !== "PROTO" && word !== "EXTERNPROTO") return false;
    if (word === "ROUTE") return ((this.at += 4), true);
    this.skipBetween("[", "]");
    if (word === "PROTO") this.skipBetween("{", "}");
    else this.field();
    return true;
  }

  private skipBetween(open: string, close: string): void {
    while (this.take() !== open);
    for (let depth = 1; depth > 0;) {
      const token = this.take();
      depth += Number(token === open) - Number(token === close);
    }
  }

  private take(): string {
    if (this.at >= this.tokens.length) throw new Error("a VRML model is cut short");
    return this.tokens[this.at++];
  }
}

function isLiteral(token = ""): boolean {
  return /^(["\d+.-]|TRUE$|FALSE$)/.test(token);
}

/** Text, and how many nodes it stands for. */
interface Written {
  readonly text: string;
  readonly weight: number;
}

const NOTHING: Written = { text: "", weight: 0 };

class Writer {
  readonly images: string[] = [];
  private readonly written = new Map<Node, Written>();
  /** An Inline within the file that it names finds it empty. */
  private readonly inlined = new Map<string, Node>();
  private readonly open = new Set<Node>();
  private vertices = 0;

  constructor(private readonly files: Map<string, Uint8Array>) {}

  group(children: (string | Node | undefined)[] = []): Written {
    const members = children.map((child) => this.node(child)).filter(({ text }) => text !== "");
    const weight = members.reduce((sum, member) => sum + member.weight, 2);
    if (weight > MAX_NODES) throw new Error(`a VRML model has more than ${MAX_NODES} nodes`);
    // The loader loses the names within a list that has both nodes and uses.
    const texts = members.map(({ text }) =>
      text.startsWith("USE") ? `Group { children [ ${text} ] }` : text,
    );
    return { text: `Group { children [ ${texts.join("\n")} ] }`, weight };
  }

  private node(node: string | Node | undefined): Written {
    if (typeof node !== "object" || this.open.has(node)) return NOTHING;
    const known = this.written.get(node);
    if (known) return known;
    this.open.add(node);
    const { text, weight } = this.body(node);
    this.open.delete(node);
    const name = `n${this.written.size}`;
    this.written.set(node, text === "" ? NOTHING : { text: `USE ${name}`, weight });
    return text === "" ? NOTHING : { text: `DEF ${name} ${text}`, weight };
  }

  private body(node: Node): Written {
    const { type, fields } = node;
    if (GROUPS.includes(type)) return this.group(fields.get("children"));
    if (type === "Transform") return this.transform(node);
    if (type === "LOD") return this.group(fields.get("level")?.slice(0, 1));
    if (type === "Switch") return this.group([fields.get("choice")?.[numbers(node, "whichChoice")[0]]]);
    if (type === "Inline") return this.group([this.inline(node)]);
    if (type === "ImageTexture") {
      const image = this.find(node) ?? "";
      const repeats = ["repeatS", "repeatT"]
        .filter((name) => fields.get(name)?.[0] === "FALSE")
        .map((name) => `${name} FALSE`);
      return {
        text: `ImageTexture { url "${this.images.push(image) - 1}" ${repeats.join(" ")} }`,
        weight: 1,
      };
    }
    if (type !== "Shape" && !OTHERS.includes(type)) return NOTHING;
    if (type.startsWith("Indexed") && !fields.get("coordIndex")?.length) return NOTHING;
    this.countVertices(node);
    let weight = 1;
    const texts = [...fields].map(([name, values]) => {
      if (typeof values[0] === "object") {
        const member = this.node(values[0]);
        weight += member.weight;
        return member.text && `${name} ${member.text}`;
      }
      const literals = values.flatMap((value) =>
        typeof value === "string" && value[0] !== '"' ? [plainly(value)] : [],
      );
      return literals.length > 0 ? `${name} ${literals.join(" ")}` : "";
    });
    // The loader would paint it black.
    if (type === "Shape" && !texts.some((text) => text.startsWith("appearance")))
      texts.push("appearance Appearance { }");
    return { text: `${type} { ${texts.join(" ")} }`, weight };
  }

  private transform(node: Node): Written {
    const [centre, turn] = [numbers(node, "center"), numbers(node, "scaleOrientation")];
    const outermostFirst: [string, number[]][] = [
      ["translation", numbers(node, "translation")],
      ["translation", centre],
      ["rotation", numbers(node, "rotation")],
      ["rotation", turn],
      ["scale", numbers(node, "scale")],
      ["rotation", turn.map((n, i) => (i === 3 ? -n : n))],
      ["translation", centre.map((n) => -n)],
    ];
    return outermostFirst.reduceRight(
      (inner, [field, values]) => {
        if (values.length !== (field === "rotation" ? 4 : 3)) return inner;
        return {
          text: `Transform { ${field} ${values.join(" ")} children [ ${inner.text} ] }`,
          weight: inner.weight + 1,
        };
      },
      this.group(node.fields.get("children")),
    );
  }

  private inline(node: Node): Node | undefined {
    const file = this.find(node);
    if (file === undefined) return undefined;
    if (!this.inlined.has(file)) {
      const children = new Parser(decodeText(this.files.get(file)!), file).nodes();
      this.inlined.set(file, { type: "Group", file, fields: new Map([["children", children]]) });
    }
    return this.inlined.get(file);
  }

  /** The first of a node's URLs that is a file of the model. */
  private find({ fields, file }: Node): string | undefined {
    const urls = (fields.get("url") ?? []).filter((url) => typeof url === "string");
    const names = urls.map((url) =>
      resolve(
        file,
        url
          .slice(1, -1)
          .trim()
          .replace(/\\(["\\])/g, "$1")
          .replace(/#.*/s, ""),
      ),
    );
    return names.find((name) => this.files.has(name));
  }

  private countVertices(node: Node): void {
    const size = (name: string) => Math.max(1, Math.abs(numbers(node, name)[0] ?? 0));
    const length = (name: string) => node.fields.get(name)?.length ?? 0;
    this.vertices +=
      size("xDimension") * size("zDimension") + (length("spine") / 3) * (length("crossSection") / 2);
    this.vertices +=
      node.type === "PixelTexture" ? size("image") * Math.abs(numbers(node, "image")[1] ?? 0) : 0;
    if (this.vertices > MAX_VERTICES)
      throw new Error(`a VRML model makes more than ${MAX_VERTICES} vertices`);
  }
}

function numbers({ fields }: Node, name: string): number[] {
  return (fields.get(name) ?? []).map((value) => Number(value) || 0);
}

function plainly(literal: string): string {
  return /^(TRUE|FALSE|0x[\da-f]+)$/i.test(literal) ? literal : String(Number(literal) || 0);
}
