"""One module for each matching rule. Each offers the same names:

- `SUFFIX`, `STEPS`, `PLUGIN_OPTIONS`: the config's file type, the schedule, and what `anchor-plugin` needs.
- `config_text(split, anchors=None)`: a config with the stock anchors or the given ones.
- `usual_text(stock_config, split)`: a config with the usual tool's anchors.
- `read_anchors_px(config)`: (width, height) pairs for each level, finest first, as training sees them.
- `build(config, split, resnet18_weights)`: a `training.Detector`.
"""
