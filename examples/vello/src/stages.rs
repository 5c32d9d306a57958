/// Calls a macro with each shader that the renderer runs, and its name.
macro_rules! with_stages {
    ($callback:ident) => {
        $callback! {
            pathtag_reduce "pathtag_reduce"
            pathtag_scan_small "pathtag_scan_small"
            bbox_clear "bbox_clear"
            flatten "flatten"
            draw_reduce "draw_reduce"
            draw_leaf "draw_leaf"
            clip_reduce "clip_reduce"
            clip_leaf "clip_leaf"
            binning "binning"
            tile_alloc "tile_alloc"
            path_count_setup "path_count_setup"
            path_count "path_count"
            backdrop_dyn "backdrop_dyn"
            coarse "coarse"
            path_tiling_setup "path_tiling_setup"
            path_tiling "path_tiling"
            fine_area "fine_area"
        }
    };
}
