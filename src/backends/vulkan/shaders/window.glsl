// A window that moves over a picture.

struct Corner {
  int picture;  // Its offset.
  ivec2 pixel;  // Of the first tap.
};

// `position` counts the pixels of all results.
ivec3 result_pixel(int position) {
  int row = position / args.window.sizes.w;
  int picture = row / args.window.sizes.z;
  return ivec3(row - picture * args.window.sizes.z, position - row * args.window.sizes.w, picture);
}

Corner corner_of(int position) {
  ivec3 at = result_pixel(position);
  return Corner(at.z * args.window.strides.x, at.xy * args.window.movement.xy - args.window.movement.zw);
}

// Negative in the padding.
int tap_offset(Corner corner, ivec2 tap) {
  ivec2 pixel = corner.pixel + tap * args.window.kernel.zw;
  bool is_inside = all(lessThan(uvec2(pixel), uvec2(args.window.sizes.xy)));
  return is_inside ? corner.picture + pixel.x * args.window.strides.y + pixel.y * args.window.strides.z : -1;
}
