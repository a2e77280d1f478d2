"""The shared-memory side: where a tile's elements lie, how a fragment reaches them, and at what cost.

`tile_options`, `swizzle_option` and `cute_tile` read the user's options into a `tile` or an
`expression_tile`, which must fit the chip's `capacity`. Then:

    load         `smem load`: `placement` puts the fragment in the tile, `moves` chooses the instructions, and
                 `advice` says why none fits. For a user's own `addresses`, `follow` traces them, `verify`
                 judges them, `mistakes` names the cause and `right_address` writes the remedy.
    banks        `smem banks`: `traffic` counts the conflicts of a fragment or of `plain_addresses`, `solve`
                 looks for a layout with none, and `bank_warnings` says what a count does not show.
    descriptor   `smem descriptor`, with `tile_descriptors`.

The hardware's own rules for banks, swizzles and descriptors are in the lower package `fragprobe.smem`.
"""
