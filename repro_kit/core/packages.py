"""The packages that scripts for MXNet often import, by the name that they import them under."""

_OF_THE_SAME_NAME = """
    albumentations cython d2l easydict gluoncv gluonts graphviz gym h5py imageio jieba joblib librosa lmdb lxml
    matplotlib mock munch mxboard networkx nltk nose numba onnx pandas portalocker psutil pyarrow pycocotools pytest
    regex sacrebleu sacremoses scipy seaborn sentencepiece six sockeye spacy sympy tabulate tensorboard tensorboardX
    tensorflow termcolor toolz torch torchvision tqdm wget xgboost yacs
"""
# A module that is not here may be the user's own, and a stranger's package may have its name.
PACKAGE_OF = {name: name for name in _OF_THE_SAME_NAME.split()} | {
    "cv2": "opencv-python-headless",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "PIL": "pillow",
    "PyQt5": "pyqt5",
    "PySide2": "pyside2",
    "yaml": "pyyaml",
    "bs4": "beautifulsoup4",
    "Cython": "cython",
    "IPython": "ipython",
    "pylab": "matplotlib",
    "mpl_toolkits": "matplotlib",
    "dateutil": "python-dateutil",
    "attr": "attrs",
    "absl": "absl-py",
    "past": "future",
    "future": "future",
    "memory_profiler": "memory-profiler",
    "typing_extensions": "typing-extensions",
}
