"""Filters, dumps and calculators."""

from tool_grammar import Rules

RULES: Rules = {
    "filter": r"""
        cat «*-A¦-b¦-e¦-E¦-n¦-s¦-t¦-T¦-v¦-u» «input»
        «head¦tail» «*-n «n»¦-c «n»¦-n -«n»¦-n +«n»¦-c -«n»¦-c +«n»¦-q¦-v¦-z¦--lines=«n»» «input»
        «head¦tail» «-«small»¦-«small»c¦+«small»¦+«small»c¦-«small»l¦-q -2¦-2 -v» «input»
        { «head -n «small»¦head -c «small»¦head -n -2¦sed «small»q¦grep -m1 a¦od -N3¦dd bs=2 count=1»; echo; cat; } < «text»
        wc «*-l¦-w¦-c¦-m¦-L» «input»
        cut «-c¦-b¦-f¦-d, -f¦-d' ' -f¦-d '' -f»«positions» «*-s¦--complement¦--output-delimiter=«::¦»¦-z¦-n» «input»
        paste «*-s¦-z¦-d «',¦:;¦\n¦\0-¦\t\\¦¦\¦\q¦\101»» «input» «¦«file»»
        sort «*sort_flag» «input»
        sort «*sort_flag» -k «sort_key» «¦-k «sort_key»» «¦-t,¦-t' '» «table¦numbers¦tabs¦words¦left right»
        sort «-n¦-g¦-h¦-V¦-M» «*-r¦-u¦-s¦-f¦-b» numbers «¦extremes¦«text»»
        uniq «*-c¦-d¦-D¦-u¦-i¦-z¦-f «n»¦-s «n»¦-w «n»» «file»
        comm «*-1¦-2¦-3¦-12¦-z¦--nocheck-order¦--output-delimiter=«:¦»» «left¦«file»» «right¦«file»»
        join «*-a«1¦2¦3»¦-v«1¦2»¦-e X¦-o «0,1.2¦2.2,1.1¦'1.3 2.1'¦auto»¦-t«,¦' '»¦-1 «n»¦-2 2¦-j «small»¦--header¦--nocheck-order¦-i» «left¦«file»» «right¦«file»»
        tr «*-c¦-d¦-s¦-t» «'+set» «¦«'+set»¦«'+set»» < «text»
        tr «'+set» «'+set» < «text»
        nl «*-b«a¦t¦n¦pa»¦-n «ln¦rn¦rz»¦-w «n»¦-s «:¦''»¦-v «n»¦-i «n»» «input»
        «tac¦rev» «input»
        fold «*-w «n»¦-w «small»¦-s¦-b¦-«small»» «input»
        expand «*-t «n»¦-t «2,5¦3,2¦'1 4 9'»¦-i¦-«small»» «tabs¦«input»»
        column -t «*-s,¦-s' '¦-s ',e'¦-o '|'» «file»
        xargs «*-n «n»¦-L «n»¦-0¦-r¦-d «,¦'\n'¦'\x61'¦ab»¦-I{}¦-i¦-P1¦-t» «¦echo {} x¦printf '[%s]' a{}¦false¦nothing¦sh -c 'echo $#; exit «0¦3¦126¦127¦255»' sh» < «quoted¦quoted¦binary¦«text»»
        xargs -a «left¦empty¦missing» «*-n2¦-r» «cat -¦echo¦sh -c cat» «¦¦< «text»»
        printf «'+%s¦a¦b¦ ¦\t¦\n¦\r¦\\¦"¦'¦\0¦\f» | xargs «¦-n1¦-L1¦-I{}» printf '[%s]' {}
        shuf «*-z¦-n 100» «text» | wc -c
    """,
    "positions": "1¦2¦1,3¦2-¦-2¦2-3¦3,1¦1-2,2-4¦1,2¦4-,1¦«0¦3-2¦-¦1,¦'1 3'¦99999999999999999999»",
    "sort_flag": "-b¦-d¦-f¦-g¦-h¦-i¦-M¦-n¦-r¦-r¦-V¦-u¦-u¦-s¦«-c¦-C¦-m¦-z¦-S 1M¦-t,¦-t ''»",
    "sort_key": "«sort_edge»¦«sort_edge»,«sort_edge»",
    "sort_edge": "«1¦2¦3¦1¦2¦1.2¦2.1¦2.3¦«0¦1.0¦1.»»«¦¦¦n¦r¦b¦f¦g¦V¦h¦nr¦d¦di»",
    "set": r"""
        a¦b¦e¦a-f¦A-Z¦a-z¦0-9¦\n¦\t¦,¦_¦-¦[:«alpha¦upper¦lower¦digit¦space¦punct»:]
        «[x*]¦[y*2]¦[=a=]¦\141¦\\¦\¦z-a¦[¦]¦\400¦é¦\200-\377¦¦[:no:]¦[::]»
    """,
    "dump": r"""
        od «*-A «n¦d¦x¦o¦none¦q»¦-t «x1¦c¦a¦d2¦u1¦o4¦x8¦x1z¦d1¦xC¦x1c»¦-«b¦c¦d¦o¦x»¦-v¦-N «n»¦-j «n»¦-w«¦4¦8¦3»» «input»
        xxd «*-p¦-u¦-b¦-c «n»¦-g «n»¦-l «n»¦-s «n»¦-ps» «file»
        xxd «¦-g1¦-c4¦-u» «text» | xxd -r¦xxd -p «¦-c4¦-u» «text» | xxd -r -p
        hexdump «*-C¦-v¦-n «n»¦-s «n»» «input»
        strings «*-a¦-n «n»¦-«small»» «input»
        base64 «*-w «n»¦-i¦-d» «file»
        printf «'+YQ==¦YWI=¦YWJj¦YQ¦Y¦=¦\n¦ ¦YWJ¦!¦YQ=» | base64 -d «¦-i»
        «cksum¦md5sum¦sha1sum¦sha256sum¦sha512sum -b¦md5sum «*-b¦-t¦--quiet¦--status»» «input»
        md5sum «¦-b» «text» «text» | sed «'¦s/^./0/¦s/$/\r/¦s/  / /¦1s/^/ /¦1s/^/#/¦1s/$/x/¦1s/^./g/¦y/abcdef/ABCDEF/» | md5sum -c «*--quiet¦--status¦--ignore-missing»
        iconv «¦-c» -f «utf-8¦latin1¦ascii» -t «utf-8¦latin1¦ascii¦utf-16le» «input»
        dd if=«file» «*bs=«n»¦count=«n»¦skip=«n»¦status=none¦conv=notrunc»
        «gzip -c «text»¦gzip -c «text» | head -c «0¦1¦5¦10»¦{ gzip < «text»; cat «text»; }¦cat «text»» | «zcat¦gunzip¦gzip -t¦gzip -dq»
    """,
    "calculation": r"""
        seq «*-w¦-s «,¦''»¦-f «'%g¦%.2f¦%05.1f¦x%ey¦%d¦%%%g¦%#g¦%+.0f»» «¦«decimal»¦«decimal» «decimal»» «decimal» | head -c 300
        numfmt «*--to=«si¦iec¦iec-i¦none»¦--from=«si¦iec¦auto¦iec-i»¦--suffix=B» «+0¦999¦1000¦1024¦9999¦15¦1.5K¦2Mi¦007¦ 12»
        date «¦-u» -d «'moment» «¦-I¦-R¦-Iseconds¦--rfc-3339=«date¦seconds¦ns»¦+«'+date_field»¦+«'+date_field»»
        expr «expr»
        echo «'scale=«0¦2¦5»; «sum»¦«sum»¦x=«sum»; x*2¦obase=16; «sum»» | bc «¦-l»
        «basename¦dirname¦basename -a¦basename -s .c» «'+a¦/¦/¦b.c¦.¦..¦» «¦.c¦b.c»
    """,
    "decimal": "1¦3¦10¦-2¦0¦0.5¦-.5¦2.50¦0.1¦«007¦1e1¦+3¦-0¦1.¦x¦0x3¦nan¦9007199254740993»",
    "moment": """
        @«0¦86399¦-1¦1700000000¦1.5»¦«2024-02-29¦2021-1-3¦1999-12-31¦2023-02-30¦24-01-02¦0099-01-01»«¦ 13:04¦T01:02:03Z¦ 23:59:60¦ 00:00:01.25 UTC¦ +1 day¦ - 2 weeks¦ 3 hours ago¦ yesterday¦ 1 month»
    """,
    "date_field": "%«¦¦¦¦-¦_¦0¦^¦3¦:¦E»«a¦A¦b¦B¦c¦C¦d¦D¦e¦F¦g¦G¦h¦H¦I¦j¦k¦l¦m¦M¦n¦N¦p¦P¦q¦r¦R¦s¦S¦t¦T¦u¦U¦V¦w¦W¦x¦X¦y¦Y¦z¦Z¦%» ",
    "expr": r"""
        «1¦0¦7¦-3¦abc¦''¦00¦+1¦é¦-¦--¦99999999999999999999»¦«2¦5¦a»
        «expr» «'|¦&¦<¦=¦!=¦>=¦+¦-¦*¦/¦%» «expr»
        «\( «expr» \)¦length «expr»¦substr abcdé «n» «n»¦+ length¦\)¦0 \& 1 / 0¦1 \| a + 1»
        «abab¦a.b¦12» : «'basic»
    """,
    "sum": """
        «0¦1¦7¦2.50¦.3¦100¦0.00¦12345678901234567890»¦«2¦3»¦«sum»«¦ »«-¦+¦*¦/¦%¦<¦==»«¦ »«sum»
        «(«sum»)¦-«sum»¦sqrt(«sum»)¦(«sum»)^«0¦2¦-1¦1.5»¦«7¦1.1»^90»
    """,
}
