"""Add the hook to the example config, and train it. Needs MMDetection."""

from mmengine import Config
from mmengine.runner import Runner

import anchor_plugin

config = Config.fromfile(anchor_plugin.hook("my_faster_rcnn.py", output="with_hook.py").path)
config.work_dir = "work_dirs/with_hook"
Runner.from_cfg(config).train()
