// Grey pixels at their full depth, and how they are painted through a window.

const scratch = document.createElement("canvas");

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export class Raster {
  #half = null;

  /** `values` is a Uint16Array, row by row. */
  constructor(values, width, height) {
    Object.assign(this, { values, width, height });
  }

  /** Decodes an 8-bit picture from its address. */
  static async ofPicture(address) {
    const picture = Object.assign(new Image(), { src: address });
    await picture.decode();
    const { naturalWidth: width, naturalHeight: height } = picture;
    const context = Object.assign(document.createElement("canvas"), { width, height }).getContext("2d");
    context.drawImage(picture, 0, 0);
    const { data } = context.getImageData(0, 0, width, height);
    return new Raster(new Uint16Array(width * height).map((_, at) => data[4 * at]), width, height);
  }

  /** The raster at half the size. Painting from it costs the screen's pixels, however many the image has. */
  get half() {
    if (this.#half) return this.#half;
    const [source, stride, width, height] = [this.values, this.width, this.width >> 1, this.height >> 1];
    const values = new Uint16Array(width * height);
    for (let y = 0, to = 0; y < height; y++) {
      for (let x = 0, at = 2 * y * stride; x < width; x++, at += 2) {
        values[to++] = (source[at] + source[at + 1] + source[at + stride] + source[at + stride + 1] + 2) >> 2;
      }
    }
    return (this.#half = new Raster(values, width, height));
  }

  /** Paints what is visible of the raster, whose whole covers `area` of the canvas, through a table of colours. */
  paint(context, area, colours) {
    const [across, down] = [area.width / this.width, area.height / this.height];
    if (Math.max(across, down) < 0.7 && Math.min(this.width, this.height) > 1) {
      const { half } = this;
      return half.paint(context, { ...area, width: 2 * half.width * across, height: 2 * half.height * down }, colours);
    }
    const [left, top] = [Math.max(0, Math.floor(-area.x / across) - 1), Math.max(0, Math.floor(-area.y / down) - 1)];
    const width = Math.min(this.width, Math.ceil((context.canvas.width - area.x) / across) + 1) - left;
    const height = Math.min(this.height, Math.ceil((context.canvas.height - area.y) / down) + 1) - top;
    if (width <= 0 || height <= 0) return;
    const image = new ImageData(width, height);
    const [source, target] = [this.values, new Uint32Array(image.data.buffer)];
    for (let y = 0, to = 0; y < height; y++) {
      for (let at = (top + y) * this.width + left, end = at + width; at < end; at++) target[to++] = colours[source[at]];
    }
    Object.assign(scratch, { width, height }).getContext("2d").putImageData(image, 0, 0);
    context.drawImage(scratch, area.x + left * across, area.y + top * down, width * across, height * down);
  }
}

/** The opaque colour of each stored value. `curve` lists the greys from the window's lower edge to its upper. */
export function colourTable({ level, width }, curve, offset, inverted) {
  const colours = new Uint32Array(1 << 16);
  const last = curve.length - 1;
  for (let value = 0; value < colours.length; value++) {
    const place = clamp((value + offset - level) / width + 0.5, 0, 1) * last;
    const below = Math.min(Math.floor(place), last - 1);
    const grey = Math.round(curve[below] + (curve[below + 1] - curve[below]) * (place - below));
    colours[value] = 0xff000000 | (0x010101 * (inverted ? 255 - grey : grey));
  }
  return colours;
}
