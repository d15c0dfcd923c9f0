// Shortens method names as far as they stay distinct from each other.

const PRIMITIVES: Record<string, string> = {
  B: "byte",
  C: "char",
  D: "double",
  F: "float",
  I: "int",
  J: "long",
  S: "short",
  Z: "boolean",
};
/** A JVM method descriptor at the end of a name. In frame names, `|` stands for the descriptor's `;`. */
const DESCRIPTOR = /\(((?:\[*(?:[BCDFIJSZ]|L[^;|()]+[;|]))*)\)\[*(?:[BCDFIJSVZ]|L[^;|()]+[;|])(?=[:@_]|$)/;
const PACKAGE = /^(?:\p{Ll}[\p{L}\p{N}_]*\.)+(?=\p{Lu})/u;

/** `java.lang.String.trim` becomes `String.trim`. Native names have no package. */
export function withoutPackage(name: string): string {
  return name.replace(PACKAGE, "");
}

export function withoutDescriptor(name: string): string {
  return name.replace(DESCRIPTOR, "");
}

/** `of([BLjava/lang/String;)I` becomes `of(byte[], String)`. */
function withParameterTypes(name: string): string {
  return name.replace(DESCRIPTOR, (_, parameters: string) => {
    const types = [...parameters.matchAll(/(\[*)(?:L([^;|]+)[;|]|(.))/g)].map(
      ([, dimensions, type, primitive]) =>
        (PRIMITIVES[primitive] ?? type.split(/[./]/).at(-1)) + "[]".repeat(dimensions.length),
    );
    return `(${types.join(", ")})`;
  });
}

/** Keeps the innermost `count` parts of a name's package. */
function withPackageParts(name: string, count: number): string {
  const parts = (PACKAGE.exec(name)?.[0] ?? "").split(".");
  return parts.slice(-count - 1).join(".") + withoutPackage(name);
}

export class ShortNames {
  /** The names that are alike without their packages and descriptors. */
  private readonly lookalikes = new Map<string, string[]>();
  private readonly cache = new Map<string, string>();

  /** Without `showsParameters`, only overloads have their parameter types. */
  constructor(
    names: Iterable<string>,
    private readonly showsParameters: boolean,
  ) {
    for (const name of new Set(names)) {
      const key = withoutPackage(withoutDescriptor(name));
      if (!this.lookalikes.get(key)?.push(name)) this.lookalikes.set(key, [name]);
    }
  }

  of(name: string): string {
    if (!this.cache.has(name)) this.cache.set(name, this.shorten(name));
    return this.cache.get(name) ?? name;
  }

  private shorten(name: string): string {
    const bare = withoutDescriptor(name);
    const others = (this.lookalikes.get(withoutPackage(bare)) ?? []).filter((other) => other !== name);
    const overloads = others.filter((other) => withoutDescriptor(other) === bare);
    const namesakes = others.map(withoutDescriptor).filter((other) => other !== bare);
    const isAmbiguous = (count: number): boolean =>
      namesakes.some((other) => withPackageParts(other, count) === withPackageParts(bare, count));
    let count = 0;
    while (isAmbiguous(count)) count++;
    const typed = withParameterTypes(name);
    if (overloads.some((other) => withParameterTypes(other) === typed)) return withPackageParts(name, count);
    return withPackageParts(this.showsParameters || overloads.length > 0 ? typed : bare, count);
  }
}
