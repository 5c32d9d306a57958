// A cube from -1 to 1, seen from `distance` along z.
struct View {
    yaw: f32,
    pitch: f32,
    distance: f32,
    zoom: f32,
    aspect: f32,
}
var<immediate> view: View;

struct Corner {
    @builtin(position) at: vec4f,
    @location(0) color: vec3f,
}

fn turn(v: vec2f, angle: f32) -> vec2f {
    return mat2x2(cos(angle), sin(angle), -sin(angle), cos(angle)) * v;
}

@vertex
fn place(@location(0) at: vec3f, @location(1) color: vec3f) -> Corner {
    let xz = turn(at.xz, view.yaw);
    let yz = turn(vec2(at.y, xz.y), view.pitch);
    let away = view.distance - yz.y;
    // The near plane is 1 from the eye, and there is no far one.
    return Corner(vec4(xz.x * view.zoom / view.aspect, yz.x * view.zoom, away - 1, away), color);
}

@fragment
fn paint(corner: Corner) -> @location(0) vec4f {
    return vec4(corner.color, 1);
}
