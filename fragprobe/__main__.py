from fragprobe.cli import main

main()
